package manifest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/modfetch/modfetch"
	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/flathcl"
)

// readRequest returns what a module block asks for. An attribute exists by being read here.
func readRequest(a *attributes) modfetch.Request {
	var request modfetch.Request
	request.Source = a.text("source")
	request.Dest = a.text("dest")
	request.Version = a.text("version")
	request.TagPrefix = a.text("tag_prefix")
	request.Checksum = a.text("checksum")
	request.Archive = a.text("archive")
	request.Subdir = a.text("subdir")
	if fallbacks := a.list("fallbacks"); len(fallbacks) > 0 {
		request.Fallbacks = &getter.Fallbacks{Sources: fallbacks}
	}
	request.Unpack = readUnpack(a)
	readLiving(a, &request)
	return request
}

// attributes reads the settings of one block. One that is missing or wrong reads as its
// zero value, and [attributes.err] reports the first mistake.
type attributes struct {
	block   flathcl.Block
	known   []string
	mistake error
}

// find makes name a known attribute, and returns its setting.
func (a *attributes) find(name string) (setting flathcl.Setting, found bool) {
	if !slices.Contains(a.known, name) {
		a.known = append(a.known, name)
	}
	for _, setting := range a.block.Settings {
		if setting.Name == name {
			return setting, true
		}
	}
	return flathcl.Setting{Pos: a.block.Pos}, false
}

// check records err, unless it is nil, as a mistake on the line of an attribute.
func (a *attributes) check(name string, err error) {
	if err != nil {
		setting, _ := a.find(name)
		a.mistake = cmp.Or(a.mistake, setting.Errorf("%w", err))
	}
}

// err is for after every attribute has been read.
func (a *attributes) err() error {
	_, err := a.block.Index(a.known...)
	return cmp.Or(err, a.mistake)
}

func read[T any](a *attributes, name string, convert func(flathcl.Setting) (T, error)) (value T) {
	if setting, found := a.find(name); found {
		var err error
		value, err = convert(setting)
		a.mistake = cmp.Or(a.mistake, err)
	}
	return value
}

func (a *attributes) boolean(name string) bool { return read(a, name, flathcl.Setting.Bool) }

func (a *attributes) number(name string) int { return read(a, name, flathcl.Setting.Int) }

func (a *attributes) text(name string) string {
	return read(a, name, func(setting flathcl.Setting) (string, error) {
		text, err := setting.Text()
		if err == nil && isBlank(text) {
			return "", setting.Errorf("%s is empty", name)
		}
		return text, err
	})
}

func (a *attributes) list(name string) []string {
	return read(a, name, func(setting flathcl.Setting) ([]string, error) {
		items, err := setting.List()
		if slices.ContainsFunc(items, isBlank) {
			return nil, setting.Errorf("an item of %s is empty", name)
		}
		return items, err
	})
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
