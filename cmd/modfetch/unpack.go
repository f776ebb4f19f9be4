package main

import (
	"errors"
	"strconv"

	"github.com/modfetch/modfetch/cmd/modfetch/internal/cli"
	"github.com/modfetch/modfetch/internal/listing"
)

// unpacking has no variables of the environment: one that turned a flag on for every
// command would change what each of them places.
func (s *settings) unpacking() cli.Section {
	setStrip := func(text string) error {
		n, err := strconv.Atoi(text)
		if err != nil || n < 0 {
			return errors.New("want a whole number, 0 or more")
		}
		s.unpack.StripComponents = n
		return nil
	}
	setMode := func(text string) error {
		mode, ok := listing.ParseMode(text)
		if !ok || mode == 0 {
			return errors.New("want a mode in octal, such as 755")
		}
		s.unpack.Chmod = mode
		return nil
	}
	return cli.Section{Title: "Unpacking", Flags: []cli.Flag{
		{Name: "strip-components", Usage: "Remove this many leading directories from each path", Value: cli.Value{Placeholder: "N", Store: setStrip}},
		{Name: "include", Usage: "Place only the paths that match, after stripping; may be repeated", Value: cli.List(&s.unpack.Include, "GLOB")},
		{Name: "exclude", Usage: "Leave out the paths that match, after stripping; may be repeated", Value: cli.List(&s.unpack.Exclude, "GLOB")},
		{Name: "preserve", Usage: "Keep modes, modification times, empty directories and hard links", Value: cli.Switch(&s.unpack.Preserve)},
		{Name: "chmod", Usage: "Give the source's only file this mode, in octal", Value: cli.Value{Placeholder: "MODE", Store: setMode}},
		{Name: "allow-setuid", Usage: "Let --preserve and --chmod set setuid and setgid bits", Value: cli.Switch(&s.unpack.AllowSetuid)},
		{Name: "allow-escaping-links", Usage: "Place links that are absolute or lead out of their package", Value: cli.Switch(&s.unpack.AllowEscapingLinks)},
	}}
}
