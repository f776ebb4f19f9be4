package server

import (
	_ "embed"
	"html/template"
	"net/http"
	"sync"
)

// maxRows keeps the page of a huge mirror small enough for a browser.
const maxRows = 2000

//go:embed page.html
var pageText string

var pageTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("page").Parse(pageText)) })

// A page is what the front page shows.
type page struct {
	URL                  string
	NeedsToken           bool
	Warnings             []string
	Tables               []table
	CLIConfig, GitConfig string
}

type table struct {
	Title, NameTitle, DetailTitle string
	// IfEmpty stands in the place of a table without rows.
	IfEmpty string
	Rows    []Item
	Total   int
}

func (s *Server) serveFrontPage(w http.ResponseWriter, r *http.Request) error {
	contents, err := s.Contents(r.Context())
	if err != nil {
		return err
	}
	var gaps []Item
	for _, gap := range contents.Gaps {
		gaps = append(gaps, Item{gap.Source, []string{gap.Reason}})
	}
	shown := page{URL: s.urlOf(""), NeedsToken: s.options.Token != "", Warnings: contents.Warnings, Tables: []table{
		{Title: "Registry modules", NameTitle: "Module", DetailTitle: "Versions", IfEmpty: "None has been seeded.", Rows: contents.Modules},
		{Title: "Providers", NameTitle: "Provider", DetailTitle: "Versions and platforms", IfEmpty: "None has been seeded with --providers.", Rows: contents.Providers},
		{Title: "Git repositories", NameTitle: "Repository", DetailTitle: "Commits and their names", IfEmpty: "None has been seeded with --git.", Rows: contents.Repositories},
		{Title: "Only for modfetch", NameTitle: "Source", DetailTitle: "Why other tools cannot have it", IfEmpty: "Nothing.", Rows: gaps},
	}}
	for i, t := range shown.Tables {
		shown.Tables[i].Total, shown.Tables[i].Rows = len(t.Rows), t.Rows[:min(len(t.Rows), maxRows)]
	}
	placeholder := ""
	if shown.NeedsToken {
		placeholder = "TOKEN"
	}
	shown.CLIConfig, shown.GitConfig = s.cliConfig(contents, placeholder), s.gitConfig(contents, placeholder)

	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
	return pageTemplate().Execute(w, shown)
}
