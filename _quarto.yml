# `nla-paper run` and `make site` render this project, after filling in its variables and tables from a run.
project:
  type: website
  render: [index.qmd]

website:
  search: false

format:
  html:
    # The default theme and MathML load nothing from other hosts.
    theme: [default, site.scss]
    html-math-method: mathml
    toc: true
    toc-title: Contents
    fig-cap-location: bottom
    tbl-cap-location: top
