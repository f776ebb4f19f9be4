package output

import (
	"fmt"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/discover"
	"github.com/modfetch/modfetch/internal/pick"
)

// PassedOver is a directory that --recursive did not take.
type PassedOver struct {
	Dir    string          `json:"dir"`
	Reason discover.Reason `json:"reason"`
	By     string          `json:"by,omitempty"`
}

// SetPassedOver says that directories were searched for, and which were not taken.
func (r *Report) SetPassedOver(passed []discover.Passed) {
	r.PassedOver = []PassedOver{}
	for _, each := range passed {
		if each.Reason != discover.Excluded {
			each.By = absolute(each.By)
		}
		r.PassedOver = append(r.PassedOver, PassedOver{absolute(each.Dir), each.Reason, each.By})
	}
}

// writePassedOver gives one line to each reason. Hidden directories are left to the JSON
// form, since nearly every repository has some, and nothing is known of what they hold.
func (c *Console) writePassedOver(out *strings.Builder, r *Report) {
	for _, kind := range []struct {
		reason discover.Reason
		text   string
	}{
		{discover.Excluded, "as excluded"},
		{discover.Called, "that others call"},
		{discover.Shared, "that units include or stacks generate"},
		{discover.Library, "under modules/ or tests/, which --include-dir would take"},
	} {
		passed := batch.Filter(r.PassedOver, func(p PassedOver) bool { return p.Reason == kind.reason })
		if len(passed) > 0 {
			dirs := batch.Map(passed, func(p PassedOver) string { return shortPath(p.Dir) })
			fmt.Fprintf(out, "passed over %s %s: %s\n", countDirs(len(dirs)), kind.text, printable(pick.ListSome(dirs, 3)))
		}
	}
	isInvalidDir := func(p Problem) bool { return p.Dir != "" && p.Kind == kindInvalid }
	if r.PassedOver != nil && slices.ContainsFunc(r.Errors, isInvalidDir) {
		fmt.Fprintf(out, "%s to leave a directory out, name it with --exclude-dir or in %s\n", c.colorize(cyan, "hint:"), discover.FileName)
	}
}

func countDirs(n int) string {
	if n == 1 {
		return "1 directory"
	}
	return fmt.Sprintf("%d directories", n)
}
