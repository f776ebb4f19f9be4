package output

import (
	"fmt"
	"strings"

	"github.com/modfetch/modfetch/lock"
)

// AddSBOM adds a CycloneDX document, and warns of the directories whose providers it lacks.
func (r *Report) AddSBOM(document []byte, withoutProviders []string) {
	r.SBOM = document
	if n := len(withoutProviders); n > 0 {
		r.Warn(fmt.Sprintf("no provider is listed for %s: no .terraform.lock.hcl there names one", firstFew(withoutProviders, asIs)))
	}
}

// AdviseLocking replaces the advice to drop --frozen, for a command that is always frozen.
func (r *Report) AdviseLocking() {
	for i, problem := range r.Errors {
		if problem.Kind == kindFrozen {
			r.Errors[i].Hints = []string{"run `modfetch lock`, and commit " + lock.FileName}
		}
	}
}

// writeReports prints what outdated and sbom were asked for.
func writeReports(out *strings.Builder, r *Report) {
	out.WriteString(r.outdatedText)
	printableJSON(out, string(r.SBOM))
}
