"""Names the report and its figures. A Snakefile imports this module, so it imports nothing."""

REPORT = "results/report.html"

FIGURE_TITLES = {
    "forest": "Differences between cells",
    "rates": "Rates",
    "task_differences": "Differences task by task",
    "cost_and_rate": "Cost against rate",
    "cost_components": "Cost by component",
    "grid": "Every task in every cell",
    "outcomes": "From plan to verdict",
}
FIGURE_FORMATS = ("svg", "pdf")
FIGURES = [
    f"results/figures/{name}.{suffix}" for name in FIGURE_TITLES for suffix in FIGURE_FORMATS
]
