package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/agext/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/modfetch/modfetch/getter"
	"github.com/modfetch/modfetch/hint"
	"github.com/modfetch/modfetch/internal/batch"
)

// UsageError returns an error whose hint points to the command's help.
func UsageError(command *cobra.Command, format string, args ...any) error {
	return hint.With(getter.Errorf(getter.ErrInvalid, format, args...), fmt.Sprintf("see `%s --help`", command.CommandPath()))
}

func didYouMean(problem, suggestion string) error {
	return hint.With(getter.Errorf(getter.ErrInvalid, "%s", problem), fmt.Sprintf("did you mean `%s`?", suggestion))
}

func unknownCommand(parent *cobra.Command, word string) error {
	path := parent.CommandPath()
	if !parent.HasParent() && strings.ContainsAny(word, `/\:`) {
		return didYouMean("the first argument must be a command", path+" get SOURCE DEST")
	}
	if !isName(word) {
		return UsageError(parent, "%s has no such command", path)
	}
	problem := fmt.Sprintf("%s has no command %q", path, word)
	if name := nearest(word, subcommandNames(parent)); name != "" {
		return didYouMean(problem, path+" "+name)
	}
	for _, other := range commandsUnder(parent.Root()) {
		if other.Name() == word {
			return didYouMean(problem, other.CommandPath())
		}
	}
	return UsageError(parent, "%s", problem)
}

// rewordFlagError replaces pflag's errors, which repeat what was typed.
func rewordFlagError(command *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return unknownFlag(command, unknown.GetSpecifiedName())
	}
	if required, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return UsageError(command, "--%s needs a value", required.GetFlag().Name)
	}
	return UsageError(command, "a flag is malformed: want --NAME or --NAME=VALUE")
}

func unknownFlag(command *cobra.Command, name string) error {
	if !isName(name) {
		return UsageError(command, "%s was given a flag that it does not have", command.CommandPath())
	}
	if len(name) == 1 {
		return UsageError(command, "unknown flag -%s", name)
	}
	var names []string
	flagsUnder(command).VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if suggestion := nearest(name, names); suggestion != "" {
		return didYouMean("unknown flag --"+name, "--"+suggestion)
	}
	return UsageError(command, "unknown flag --%s", name)
}

// misplacedFlag is the error for a flag that only other commands have.
func misplacedFlag(command *cobra.Command, name string) error {
	var owners []string
	for _, other := range commandsUnder(command.Root()) {
		if other.Flag(name) != nil {
			owners = append(owners, "`"+strings.Join(Words(other), " ")+"`")
		}
	}
	return UsageError(command, "%s has no flag --%s; it belongs to %s", command.CommandPath(), name, joinWords(owners, "and"))
}

func subcommandNames(command *cobra.Command) []string {
	return batch.Map(command.Commands(), (*cobra.Command).Name)
}

// isName reports whether word looks like the name of a command or flag, and so is
// safe to repeat.
func isName(word string) bool { return namePattern().MatchString(word) }

var namePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z][a-z_-]{0,23}$`) })

// nearest returns the name that word most likely misspells or shortens, or "".
func nearest(word string, names []string) string {
	word = strings.ToLower(word)
	maxDistance := min(2, (len(word)+1)/2)
	best, bestDistance := "", maxDistance+1
	for _, name := range names {
		distance := levenshtein.Distance(word, name, nil)
		if len(word) >= 3 && strings.Contains(name, word) {
			distance = min(distance, 1)
		}
		if distance < bestDistance {
			best, bestDistance = name, distance
		}
	}
	return best
}

// joinWords joins words as prose does: "a, b or c".
func joinWords(words []string, conjunction string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}
