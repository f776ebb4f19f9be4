package acquire

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
	"github.com/modfetch/modfetch/internal/listing"
	"github.com/modfetch/modfetch/internal/plan"
	"github.com/modfetch/modfetch/internal/resolve"
	"github.com/modfetch/modfetch/warning"
)

// WithoutFiles returns the snapshot of a resolution that no supplier has been asked for.
func WithoutFiles(r resolve.Resolution) Snapshot { return Snapshot{Resolution: r} }

// Failed returns the snapshot of a task that gets no files.
func Failed(task plan.Task, err error) Snapshot {
	return Snapshot{Resolution: resolve.Resolution{Task: task, Err: err}}
}

// For returns s as one of the tasks that share it sees it: each may have its module
// in another directory of the package.
func (s Snapshot) For(task plan.Task, skipEscapingLinks bool) Snapshot {
	s.Task = task
	if s.Err == nil && task.Request.Package {
		s.Subdir, s.Err = s.Files.Locate(listing.Join(s.Entry.Subdir, task.Source.Subdir()))
	}
	if s.Err == nil && len(s.Escaping) > 0 {
		s = s.checkEscaping(skipEscapingLinks)
	}
	return s
}

// checkEscaping fails a task whose own directory had links that lead out of the
// package, unless the user has agreed to do without them. A lock is such an
// agreement, since its digest is that of the files without them.
func (s Snapshot) checkEscaping(agreed bool) Snapshot {
	where := " out of the package"
	if s.Target.Subdir(s.Task) != "" {
		where += ", or out of the subdirectory to nothing or to a directory that holds it"
	}
	inside := batch.Filter(s.Escaping, func(link string) bool { return listing.Within(s.Subdir, link) })
	if len(inside) > 0 && !agreed && !s.Task.IsLocked() {
		s.Err = hint.With(getter.Errorf(getter.ErrIntegrity, "%s%s", describeLinks(inside), where),
			"to fetch the rest, use {}", hint.SkipEscapingLinks)
		if !s.Task.Request.Package {
			s.Err = hint.With(s.Err, "if you trust the package, place such links with {}", hint.AllowEscapingLinks)
		}
		return s
	}
	return s.withWarning(warning.LeftOut, "left out: "+describeLinks(s.Escaping)+where)
}

func describeLinks(links []string) string {
	if len(links) == 1 {
		return fmt.Sprintf("the link %q leads", links[0])
	}
	return "the links " + enumerate(links) + " lead"
}

func enumerate(paths []string) string {
	const most = 5
	names := batch.Map(paths[:min(most, len(paths))], strconv.Quote)
	if len(paths) > most {
		names = append(names, fmt.Sprintf("and %d more", len(paths)-most))
	}
	return strings.Join(names, ", ")
}
