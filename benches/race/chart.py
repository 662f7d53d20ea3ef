"""Draws speed ratios as an SVG bar chart."""

COLOURS = ["#2a6fbb", "#e08a1e", "#3a9a5b", "#8a4fb0"]  # one for each precision

# The layout, in pixels.
TOP_MARGIN = 36  # for the title
LEFT_MARGIN = 100  # for the workloads' names
RIGHT_MARGIN = 80  # for the longest bar's label
LONGEST_BAR = 520
ROW_HEIGHT = 14
WORKLOAD_GAP = 10


def bar(top: int, length: float, colour: str, label: str) -> list[str]:
    return [
        f'<rect x="{LEFT_MARGIN}" y="{top}" width="{length:.0f}" height="{ROW_HEIGHT - 2}" fill="{colour}"/>',
        f'<text x="{LEFT_MARGIN + length + 5:.0f}" y="{top + ROW_HEIGHT - 4}">{label}</text>',
    ]


def document(shapes: list[str], height: int) -> str:
    size = f'width="{LEFT_MARGIN + LONGEST_BAR + RIGHT_MARGIN}" height="{height}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    background = '<rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join([opening, background, *shapes, "</svg>\n"])


def chart(ratios: dict[str, dict[str, float]]) -> str:
    """`ratios` has Kaldi's time over ours, by workload and then by precision."""
    highest_ratio = max(max(by_precision.values()) for by_precision in ratios.values())
    kaldi_length = LONGEST_BAR / highest_ratio  # of a bar whose ratio is 1
    shapes = ['<text x="10" y="20" font-weight="bold">Times faster than Kaldi (dashed), on one core</text>']
    top = TOP_MARGIN
    for workload, by_precision in ratios.items():
        middle = top + ROW_HEIGHT * len(by_precision) // 2
        shapes.append(f'<text x="{LEFT_MARGIN - 8}" y="{middle + 4}" text-anchor="end">{workload}</text>')
        for colour, (precision, ratio) in zip(COLOURS, by_precision.items(), strict=False):
            shapes += bar(top, ratio * kaldi_length, colour, f"{ratio:.1f} {precision}")
            top += ROW_HEIGHT
        top += WORKLOAD_GAP
    shapes.append(f'<path d="M{LEFT_MARGIN + kaldi_length:.0f} 30V{top - 4}" stroke="#222" stroke-dasharray="3"/>')
    return document(shapes, height=top)
