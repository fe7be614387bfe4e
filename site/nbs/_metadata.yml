from: markdown-tex_math_dollars-citations
html-table-processing: none
toc: false
grid: { body-width: 900px }
