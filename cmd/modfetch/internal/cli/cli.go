// Package cli adapts cobra to modfetch's command line. It adds what cobra lacks:
// long flags with one dash, a command's flags ahead of its name, environment
// variables, titled sections of flags, and every mistake reported in one run.
//
// Any word of a command line may hold a secret, and the errors of cobra and pflag
// quote what was typed, so none of them is passed on. No error of this package
// repeats a flag's value, or a word that could not be the name of a command or flag.
package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A Section is a titled list of flags in a help page.
type Section struct {
	Title string
	Flags []Flag
}

// A Flag is one option. Commands may give one name different meanings, but must
// agree on Short, and on whether a value is required.
type Flag struct {
	Name  string
	Short string
	Usage string
	Value Value
	// Env is the environment variable that applies when the flag is not given.
	Env string
	// Dependents follow the flag in every command that has it.
	Dependents []Flag
}

// Program returns the top command. Its flags apply to every command.
func Program(program *cobra.Command, flags Section, commands ...*cobra.Command) *cobra.Command {
	cobra.EnableCommandSorting = false
	cobra.MousetrapHelpText = "" // Otherwise cobra refuses to run when Windows Explorer starts it.
	program.SilenceErrors, program.SilenceUsage = true, true
	addFlags(program.PersistentFlags(), flags)
	return Group(program, commands...)
}

// Group returns a command that only holds other commands.
func Group(group *cobra.Command, commands ...*cobra.Command) *cobra.Command {
	group.AddCommand(commands...)
	group.RunE = func(*cobra.Command, []string) error {
		return UsageError(group, "%s needs a command: %s", group.CommandPath(), joinWords(subcommandNames(group), "or"))
	}
	return Command(group)
}

// Command gives a command its flags. It takes operands only if its Use shows some,
// and exactly one if it has ValidArgs.
func Command(command *cobra.Command, sections ...Section) *cobra.Command {
	command.Args = checkOperands
	addFlags(command.Flags(), sections...)
	return command
}

func checkOperands(command *cobra.Command, operands []string) error {
	if command.Use == command.Name() && len(operands) > 0 {
		return UsageError(command, "%s takes no arguments", command.CommandPath())
	}
	isOneChoice := len(operands) == 1 && slices.Contains(command.ValidArgs, operands[0])
	if command.ValidArgs != nil && !isOneChoice {
		return UsageError(command, "%s takes one of %s", command.CommandPath(), joinWords(command.ValidArgs, "or"))
	}
	return nil
}

func addFlags(set *pflag.FlagSet, sections ...Section) {
	set.SortFlags = false
	for _, section := range sections {
		for _, flag := range section.Flags {
			value := flag.Value
			value.section, value.env = section.Title, flag.Env
			set.AddFlag(&pflag.Flag{Name: flag.Name, Shorthand: flag.Short, Usage: flag.Usage, Value: &value, NoOptDefVal: value.Implied})
			addFlags(set, Section{Title: section.Title, Flags: flag.Dependents})
		}
	}
}

// valueOf returns the value that addFlags gave the flag.
func valueOf(flag *pflag.Flag) *Value { return flag.Value.(*Value) }

// flagsOf returns the command's own flags, followed by those of the program.
func flagsOf(command *cobra.Command) *pflag.FlagSet {
	command.Flags().AddFlagSet(command.Root().PersistentFlags())
	return command.Flags()
}

// flagsUnder returns the flags of a command and of those below it, each name once.
func flagsUnder(command *cobra.Command) *pflag.FlagSet {
	set := newFlagSet("")
	set.AddFlagSet(flagsOf(command))
	for _, below := range commandsUnder(command) {
		set.AddFlagSet(below.Flags())
	}
	return set
}

func newFlagSet(name string) *pflag.FlagSet {
	set := pflag.NewFlagSet(name, pflag.ContinueOnError)
	set.SortFlags = false
	return set
}

// commandsUnder returns all the commands below one, parents first.
func commandsUnder(command *cobra.Command) []*cobra.Command {
	var all []*cobra.Command
	for _, sub := range command.Commands() {
		all = append(all, sub)
		all = append(all, commandsUnder(sub)...)
	}
	return all
}

// Words returns the words that name a command after the program's name, such as
// "cache" and "prune".
func Words(command *cobra.Command) []string { return strings.Fields(command.CommandPath())[1:] }
