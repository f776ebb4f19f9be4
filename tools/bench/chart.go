package main

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// The chart's geometry, in pixels.
const (
	panelWidth  = 440
	labelWidth  = 110
	barWidth    = 190
	rowHeight   = 20
	chartMargin = 16
)

// chart draws the time of every case that has both modfetch and a peer, in two
// columns of panels. Each panel has its own linear scale from zero.
func (all *results) chart() string {
	current := slices.DeleteFunc(slices.Clone(all.Cases), func(r *result) bool { return isEarlier(r.Tool) || r.State == served })
	panels := runsOf(current, func(r *result) string { return r.Workload + string(r.State) })
	panels = slices.DeleteFunc(panels, func(cases []*result) bool {
		// Warm runs of one source time little more than a program's start.
		w := cases[0].Workload
		return !isOwn(cases[0].Tool) || isOwn(cases[len(cases)-1].Tool) || cases[0].State == warm && w != "stack" && w != "estate"
	})
	isLarge := func(cases []*result) bool { return cases[0].Workload == "stack" || cases[0].Workload == "estate" }
	rest := slices.DeleteFunc(slices.Clone(panels), isLarge)
	panels = append(slices.DeleteFunc(panels, func(cases []*result) bool { return !isLarge(cases) }), rest...)

	var body strings.Builder
	y := 64
	for pair := range slices.Chunk(panels, 2) {
		rows := 0
		for column, cases := range pair {
			drawPanel(&body, chartMargin+column*panelWidth, y, cases)
			rows = max(rows, len(cases))
		}
		y += (rows + 2) * rowHeight
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12" fill="#1f2328">
<title>Time to fetch modules: modfetch and its peers</title>
<rect width="100%%" height="100%%" fill="#ffffff"/>
<text x="%[3]d" y="24" font-size="15" font-weight="bold">Time to fetch, and bytes moved. Shorter is better.</text>
<text x="%[3]d" y="42" fill="#59636e">Each panel has its own scale. Measured on %[4]s.</text>
%[5]s</svg>
`, 2*panelWidth+2*chartMargin, y, chartMargin, html.EscapeString(all.Setup.String()), body.String())
}

func drawPanel(svg *strings.Builder, x, y int, cases []*result) {
	fmt.Fprintf(svg, "<text x=\"%d\" y=\"%d\" font-weight=\"bold\">%s</text>\n",
		x, y+14, html.EscapeString(cases[0].Workload+", "+string(cases[0].State)))
	var longest float64
	for _, r := range cases {
		if r.Error == "" {
			longest = max(longest, r.summary().Seconds)
		}
	}
	for _, r := range cases {
		y += rowHeight
		width, label, colour := 0.0, "fails", "#9aa4af"
		if r.Error == "" {
			s := r.summary()
			width, label = max(1, barWidth*s.Seconds/longest), seconds(s.Seconds)+", "+size(s.Bytes)
		}
		if isOwn(r.Tool) {
			colour = "#0969da"
		}
		fmt.Fprintf(svg, "<text x=\"%d\" y=\"%d\">%s</text>", x, y+14, html.EscapeString(title(r.Tool)))
		fmt.Fprintf(svg, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"14\" fill=\"%s\"/>", x+labelWidth, y+3, width, colour)
		fmt.Fprintf(svg, "<text x=\"%.1f\" y=\"%d\">%s</text>\n", float64(x+labelWidth)+width+6, y+14, label)
	}
}
