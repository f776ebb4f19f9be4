package manifest

import (
	"errors"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/unpack"
)

// readUnpack returns how a module block wants its package unpacked, or nil for the default.
func readUnpack(a *attributes) *getter.Unpack {
	request := &getter.Unpack{
		StripComponents: a.number("strip_components"), Include: a.list("include"), Exclude: a.list("exclude"),
		Preserve: a.boolean("preserve"), AllowSetuid: a.boolean("allow_setuid"), AllowEscapingLinks: a.boolean("allow_escaping_links"),
	}
	if text := a.text("chmod"); text != "" {
		mode, ok := listing.ParseMode(text)
		if !ok || mode == 0 {
			a.check("chmod", errors.New(`chmod must be a mode in octal, such as "0755"`))
		}
		request.Chmod = mode
	}
	if request.Include != nil && len(request.Include) == 0 {
		a.check("include", errors.New("include is empty; leave it out to have every file"))
	}
	// Client.Check reports what else is wrong, with the block's line.
	if options, err := unpack.New(request); err == nil && options.String() == "" {
		return nil
	}
	return request
}
