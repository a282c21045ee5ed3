"""Figures as an SVG, with a panel of bars for each workload."""

from html import escape

from rounds import Figure, Figures, brief

COLUMNS, PANEL_WIDTH, NAME_WIDTH, BAR_WIDTH, ROW_HEIGHT = 2, 420, 110, 180, 18
COLOURS = {"rchan": "#0b63c5", "rchan, zmq": "#7fb2ea"}
PEER_COLOUR = "#a5abb3"


def draw_text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}"{style}>{escape(text)}</text>'


def draw_bar(x: int, y: int, name: str, figure: Figure, share: float) -> str:
    length, colour = max(BAR_WIDTH * share, 1), COLOURS.get(name, PEER_COLOUR)
    return (
        draw_text(x - 6, y, name, ' text-anchor="end"')
        + f'<rect x="{x}" y="{y - 11}" width="{length:.1f}" height="13" fill="{colour}"/>'
        + draw_text(x + length + 6, y, f"{brief(figure.median)} {figure.unit}")
    )


def draw_chart(workloads: Figures) -> str:
    """A bar's length is its speed, as a share of the fastest in its panel."""
    parts, top, bottom = [], 0, 0
    for index, (workload, figures) in enumerate(workloads.items()):
        x = NAME_WIDTH + PANEL_WIDTH * (index % COLUMNS)
        top = top if index % COLUMNS else bottom + 2 * ROW_HEIGHT - 8
        parts.append(draw_text(x, top, workload, ' font-weight="bold"'))
        fastest = max(it.speed for it in figures.values())
        for row, (name, it) in enumerate(sorted(figures.items(), key=lambda it: -it[1].speed)):
            y = top + ROW_HEIGHT * (row + 1)
            parts.append(draw_bar(x, y, name, it, it.speed / fastest))
            bottom = max(bottom, y)
    bottom += 2 * ROW_HEIGHT
    parts.append(draw_text(NAME_WIDTH, bottom - 8, "A longer bar is faster.", ' fill="#666"'))
    size = f'width="{COLUMNS * PANEL_WIDTH}" height="{bottom + 4}"'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([svg, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
