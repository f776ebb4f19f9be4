package output

import "github.com/modfetch/modfetch"

// AddFailures is AddDir for a command that has no destinations.
func (r *Report) AddFailures(dir string, failures []modfetch.Result, err error) {
	r.AddDir(dir, failures, err)
	r.Results = nil
}
