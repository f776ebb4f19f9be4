package output

import (
	"fmt"
	"strings"
)

// AddSBOM adds a CycloneDX document, and warns of the directories whose providers it lacks.
func (r *Report) AddSBOM(document []byte, withoutProviders []string) {
	r.SBOM = document
	if n := len(withoutProviders); n > 0 {
		r.Warn(fmt.Sprintf("no provider is listed for %s: no .terraform.lock.hcl there names one", someDirs(withoutProviders, asIs)))
	}
}

// writeReports prints what outdated and sbom were asked for.
func writeReports(out *strings.Builder, r *Report) {
	out.WriteString(r.outdatedText)
	printableJSON(out, string(r.SBOM))
}
