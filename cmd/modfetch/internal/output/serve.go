package output

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modfetch/modfetch/internal/server"
)

// maxGaps is how many of the sources that cannot be served are named at the start.
const maxGaps = 200

// A ServerStart describes a server that listens.
type ServerStart struct {
	Mirror, URL, Listening string
	Contents               *server.Contents
	// ConfigDir is where the tools' configuration was written, if anywhere.
	ConfigDir string
	// SelfSigned is the certificate's file, if no authority has signed it.
	SelfSigned string
	Warnings   []string
}

// ServerStarted says at once what a server lacks, where it is, and how to use it. Like
// its log, that goes to standard error.
func (c *Console) ServerStarted(start ServerStart) {
	var warnings notices
	for _, warning := range slices.Concat(start.Warnings, start.Contents.Warnings) {
		warnings.add("", warning, nil)
	}
	gaps := start.Contents.Gaps
	for _, gap := range gaps[:min(len(gaps), maxGaps)] {
		warnings.add(gap.Source, "unmodified tools cannot be served this: "+gap.Reason, nil)
	}
	if len(gaps) > maxGaps {
		warnings.add("", fmt.Sprintf("nor can they be served %s; see the front page", count(len(gaps)-maxGaps, "other source")), nil)
	}
	var out strings.Builder
	for _, n := range warnings.list {
		c.writeNotice(&out, "warning:", yellow, n)
	}
	if !c.style.Quiet {
		writeServerStart(&out, start)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_, _ = io.WriteString(c.stderr, out.String())
}

func writeServerStart(out *strings.Builder, start ServerStart) {
	where := start.URL
	if !strings.HasSuffix(start.URL, "//"+start.Listening) {
		where += " (listening on " + start.Listening + ")"
	}
	fmt.Fprintf(out, "serving %s at %s\n", printable(start.Mirror), printable(where))
	if start.ConfigDir == "" {
		return
	}
	fmt.Fprintln(out, "to send Terraform, OpenTofu and git here:")
	export := func(name, path string) {
		fmt.Fprintf(out, "  export %s=%s\n", name, printable(shellWord(absolute(path))))
	}
	export("TF_CLI_CONFIG_FILE", filepath.Join(start.ConfigDir, server.CLIConfigName))
	export("GIT_CONFIG_GLOBAL", filepath.Join(start.ConfigDir, server.GitConfigName))
	if start.SelfSigned != "" {
		export("SSL_CERT_FILE", start.SelfSigned)
		export("GIT_SSL_CAINFO", start.SelfSigned)
	}
}

// shellWord quotes text for a POSIX shell, if it needs that.
func shellWord(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-"
	if strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
