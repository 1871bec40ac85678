"""The colours that overlays, plots and pages share."""

# Okabe and Ito's set, which stays distinct for colour-blind readers. The first three are the slots'.
COLOURS = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#0072b2", "#d55e00")
ACCENT = COLOURS[4]
INK, MUTED, RULE = "#1c2430", "#5d6878", "#e3e7ed"
