"""Okabe and Ito's colours, which colour-blind readers can tell apart."""

BLUE, ORANGE, GREEN, PINK, GREY = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#777777"
PALETTE = (BLUE, "#56B4E9", GREEN, "#D55E00", ORANGE, PINK, GREY, "#8C6D31", "#000000")
