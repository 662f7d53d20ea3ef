"""Draws speed ratios as an SVG bar chart."""

COLOURS = ["#2a6fbb", "#e08a1e", "#3a9a5b"]
LEFT, WIDTH, BAR = 100, 520, 14


def chart(ratios: dict[str, dict[str, float]]) -> str:
    """`ratios` has Kaldi's time over ours, by workload and then by precision."""
    unit = WIDTH / max(max(row.values()) for row in ratios.values())
    shapes, y = ['<text x="10" y="20" font-weight="bold">Times faster than Kaldi (dashed), on one core</text>'], 36
    for workload, row in ratios.items():
        shapes.append(f'<text x="{LEFT - 8}" y="{y + BAR * len(row) // 2 + 4}" text-anchor="end">{workload}</text>')
        for colour, (precision, ratio) in zip(COLOURS, row.items(), strict=False):
            shapes.append(f'<rect x="{LEFT}" y="{y}" width="{ratio * unit:.0f}" height="{BAR - 2}" fill="{colour}"/>')
            shapes.append(f'<text x="{LEFT + ratio * unit + 5:.0f}" y="{y + BAR - 4}">{ratio:.1f} {precision}</text>')
            y += BAR
        y += 10
    shapes.append(f'<path d="M{LEFT + unit:.0f} 30V{y - 4}" stroke="#222" stroke-dasharray="3"/>')
    frame = f'xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 80}" height="{y}"'
    head = [f'<svg {frame} font-family="sans-serif" font-size="12">', '<rect width="100%" height="100%" fill="#fff"/>']
    return "\n".join([*head, *shapes, "</svg>\n"])
