package main

import (
	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/cmd/modfetch/internal/cli"
	"github.com/modfetch/modfetch/dedup"
	"github.com/modfetch/modfetch/source"
)

// livingSettings are the flags for destinations that hold other things too.
type livingSettings struct {
	keep         []string
	merge        bool
	name, source string
}

func (s *settings) livingFlags() cli.Section {
	return cli.Section{Title: "Sharing DEST with other files", Flags: []cli.Flag{
		{Name: "keep", Usage: "What matches is yours: it is no edit, and is never replaced or removed; may be repeated", Value: cli.List(&s.living.keep, "GLOB", checkNotEmpty)},
		{Name: "merge", Usage: "Add the files to DEST, and leave its other files alone", Value: cli.Switch(&s.living.merge)},
		s.nameFlag("The name by which a merged source is upgraded and removed (default: its address without the version)"),
	}}
}

func (s *settings) nameFlag(usage string) cli.Flag {
	setName := func(text string) error {
		s.living.name = text
		if looksLikeAddress(text) {
			s.living.name = source.Redact(text) // A name is stored and printed.
		}
		return checkNotEmpty(text)
	}
	return cli.Flag{Name: "name", Usage: usage, Value: cli.Value{Placeholder: "NAME", Store: setName}}
}

func (l livingSettings) applyTo(request *modfetch.Request) {
	request.Name, request.Merge = l.name, l.merge
	if len(l.keep) > 0 {
		request.Keep = &dedup.Keep{Globs: l.keep}
	}
}
