package cli

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/modfetch/modfetch/getter"
)

// Parse finds the command that args name, sets its flags from args and from the
// environment, and leaves the program ready for cobra's Execute.
//
// Errors match getter.ErrInvalid. After one, the flags that could be read are still
// set, so that it can be printed as they ask, and the command is the last one found.
func Parse(program *cobra.Command, args []string, getenv func(string) string) (*cobra.Command, error) {
	words, assignments, splitErr := splitArgs(program, args)
	command, operands, findErr := Find(program, words)

	var problems []error
	for _, given := range assignments {
		problems = append(problems, setFlag(command, given))
	}
	flagsOf(command).VisitAll(func(flag *pflag.Flag) {
		value := valueOf(flag)
		if value.env != "" && !flag.Changed {
			problems = append(problems, setFromEnv(value, getenv(value.env)))
		}
	})

	// After either of these errors it is not known which flags apply.
	if splitErr != nil {
		return command, rewordFlagError(command, splitErr)
	}
	if findErr != nil {
		return command, findErr
	}
	program.SetArgs(slices.Concat(Words(command), []string{"--"}, operands))
	return command, errors.Join(problems...)
}

// Find returns the command that the first words name, and the words after them.
func Find(program *cobra.Command, words []string) (*cobra.Command, []string, error) {
	// cobra would look past a word that is empty or starts with a dash.
	names := words
	if end := slices.IndexFunc(words, func(word string) bool { return !isName(word) }); end >= 0 {
		names = words[:end]
	}
	command, _, _ := program.Find(names) // It fails only for a command without Args.
	operands := words[len(Words(command)):]
	if len(operands) > 0 && command.HasSubCommands() {
		return command, nil, unknownCommand(command, operands[0])
	}
	return command, operands, nil
}

// An assignment is one use of a flag on the command line.
type assignment struct{ name, text string }

// splitArgs separates words from flags. The command is not known yet, so it accepts
// the flags of every command.
func splitArgs(program *cobra.Command, args []string) (words []string, assignments []assignment, err error) {
	flags := flagsUnder(program)
	flags.SetOutput(io.Discard)
	record := func(flag *pflag.Flag, text string) error {
		assignments = append(assignments, assignment{flag.Name, text})
		return nil
	}
	args = normalizeArgs(flags, args)
	err = flags.ParseAll(args, record)
	if err != nil {
		// Read again, past the unknown flag, in case --json follows it.
		flags.ParseErrorsAllowlist.UnknownFlagsHandling = pflag.IgnoreUnknownFlag
		assignments = nil
		_ = flags.ParseAll(args, record)
	}
	return flags.Args(), assignments, err
}

// normalizeArgs gives a second dash to long flags that were written with one, as
// go-getter and Terraform have them. It also keeps a flag whose value was
// forgotten from taking the next flag as its value.
func normalizeArgs(flags *pflag.FlagSet, args []string) []string {
	var out []string
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if arg == "--" {
			return append(out, args[i:]...)
		}
		flag := flagAwaitingValue(flags, arg)
		switch {
		case flag == nil:
			out = append(out, withTwoDashes(flags, arg))
		case i+1 == len(args) || strings.HasPrefix(args[i+1], "--"):
			out = append(out, "--"+flag.Name+"=")
		default:
			out = append(out, withTwoDashes(flags, arg), args[i+1])
			i++
		}
	}
	return out
}

// flagAwaitingValue returns the flag that arg names if its value is the next
// argument, and otherwise nil.
func flagAwaitingValue(flags *pflag.FlagSet, arg string) *pflag.Flag {
	name := strings.TrimLeft(arg, "-")
	flag := flags.Lookup(name)
	if len(name) == 1 {
		flag = flags.ShorthandLookup(name)
	}
	if name == arg || flag == nil || flag.NoOptDefVal != "" {
		return nil
	}
	return flag
}

// withTwoDashes turns -mode into --mode. It leaves short flags, such as -qj4, alone.
func withTwoDashes(flags *pflag.FlagSet, arg string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(arg, "-"), "=")
	hasOneDash := strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--")
	if !hasOneDash || len(name) < 2 {
		return arg
	}
	letters := strings.TrimRight(name, "0123456789")
	for i := range len(letters) {
		if flags.ShorthandLookup(letters[i:i+1]) == nil {
			return "-" + arg
		}
	}
	return arg
}

func setFlag(command *cobra.Command, given assignment) error {
	flag := command.Flag(given.name)
	if flag == nil {
		return misplacedFlag(command, given.name)
	}
	flag.Changed = true
	if given.text == "" && flag.NoOptDefVal != "" {
		return UsageError(command, "--%s needs a value after the equals sign", flag.Name)
	}
	if given.text == "" {
		return UsageError(command, "--%s needs a value: --%[1]s %s", flag.Name, flag.Value.Type())
	}
	if err := flag.Value.Set(given.text); err != nil {
		return UsageError(command, "bad value for --%s: %w", flag.Name, err)
	}
	return nil
}

func setFromEnv(value *Value, text string) error {
	texts := []string{text}
	if value.isList {
		texts = strings.Split(text, ",")
	}
	for _, text := range texts {
		text = strings.TrimSpace(text)
		if text == "" {
			continue
		}
		if err := value.Set(text); err != nil {
			return getter.Errorf(getter.ErrInvalid, "bad value in the environment variable %s: %w", value.env, err)
		}
	}
	return nil
}
