# `nla-paper run` and `make site` render this project in a scratch folder, with the files of site/ beside it.
# nbs/56_site.ipynb fills in its variables, tables and notebook pages from a run.
project:
  type: website
  render: ["*.qmd"]
  resources: ["*.js", "figures/*"]

metadata-files: [_drawn.yml]

website:
  title: nla_paper
  search: false
  navbar:
    left:
      - { text: Write-up, href: index.qmd }
      - { text: Guess the arm, href: game.qmd }
      - { text: Browse the pairs, href: pairs.qmd }
      - text: Notebooks
        menu:
          - notebooks-0.qmd
          - notebooks-1.qmd
          - notebooks-2.qmd
          - notebooks-3.qmd
          - notebooks-4.qmd
          - notebooks-5.qmd
          - notebooks-6.qmd
          - notebooks-8.qmd
          - notebooks-9.qmd
      - { text: Reference, href: reference.qmd }

format:
  html:
    # The default theme and MathML load nothing from other hosts.
    theme: [default, style.scss]
    html-math-method: mathml
    code-overflow: wrap
    toc: true
    toc-title: Contents
    fig-cap-location: bottom
    tbl-cap-location: top
    include-in-header:
      text: <link rel="icon" href="data:,">
