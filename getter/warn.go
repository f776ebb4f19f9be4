package getter

import "github.com/modfetch/modfetch/warning"

// Warn adds warnings of one kind to [Query.Warnings].
func (q *Query) Warn(kind warning.Kind, texts ...string) {
	q.Warnings = q.kinds.Append(q.Warnings, kind, texts...)
}

// TypedWarnings returns [Query.Warnings] with their kinds.
func (q *Query) TypedWarnings() []warning.Warning { return q.kinds.Typed(q.Warnings) }

// Warn adds warnings of one kind to [Job.Warnings].
func (j *Job) Warn(kind warning.Kind, texts ...string) {
	j.Warnings = j.kinds.Append(j.Warnings, kind, texts...)
}

// TypedWarnings returns [Job.Warnings] with their kinds.
func (j *Job) TypedWarnings() []warning.Warning { return j.kinds.Typed(j.Warnings) }
