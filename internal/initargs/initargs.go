// Package initargs reads the flags that the environment adds to the tools' init
// command, through TF_CLI_ARGS and TF_CLI_ARGS_init.
package initargs

import (
	"os"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"

	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/fault"
)

// A Flag is one that takes a value. Its name has no dashes in front.
type Flag struct{ Name, Value string }

// Find returns the flags with one of these names, in the order in which init
// sees them.
func Find(names ...string) ([]Flag, error) {
	var words []string
	// The tools insert each variable's words directly after the command, and the
	// general one first, so its words end up last.
	for _, variable := range []string{"TF_CLI_ARGS_init", "TF_CLI_ARGS"} {
		// The zero parser expands no variable and runs no command.
		parsed, err := new(shellwords.Parser).Parse(os.Getenv(variable))
		if err != nil {
			// The text is not shown, since it may hold secrets.
			return nil, hint.With(fault.Errorf(fault.ErrInvalid, "%s cannot be split into arguments", variable),
				"close its quotes, and put quotes around values with brackets or spaces")
		}
		words = append(words, parsed...)
	}
	return In(words, names...), nil
}

// In returns the flags with one of these names among the words of a command line.
func In(words []string, names ...string) []Flag {
	var flags []Flag
	for i := 0; i < len(words); i++ {
		word, isFlag := strings.CutPrefix(words[i], "-")
		name, value, hasValue := strings.Cut(strings.TrimPrefix(word, "-"), "=")
		if !isFlag || !slices.Contains(names, name) {
			continue
		}
		if !hasValue && i+1 < len(words) {
			i++
			value = words[i]
		}
		flags = append(flags, Flag{name, value})
	}
	return flags
}
