package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const pageWidth = 80

// Help returns the command's help page. Unlike cobra's own, it fits 80 columns,
// lists the commands inside groups, and has the flags in sections.
func Help(command *cobra.Command) string {
	var page strings.Builder
	path := command.CommandPath()
	fmt.Fprintf(&page, "%s.\n\nUsage:\n", command.Short)
	if command.HasSubCommands() {
		fmt.Fprintf(&page, "  %s COMMAND [FLAGS]\n\nCommands:\n", path)
	} else {
		fmt.Fprintf(&page, "  %s [FLAGS]%s\n", path, strings.TrimPrefix(command.Use, command.Name()))
	}
	for _, sub := range commandsUnder(command) {
		if !sub.HasSubCommands() {
			fmt.Fprintf(&page, "  %-15s %s\n", strings.TrimPrefix(sub.CommandPath(), path+" "), sub.Short)
		}
	}
	if command.Long != "" {
		fmt.Fprintf(&page, "\n%s\n", strings.TrimSpace(command.Long))
	}
	if command.Example != "" {
		page.WriteString("\nExamples:\n")
		for line := range strings.SplitSeq(strings.TrimSpace(command.Example), "\n") {
			page.WriteString(strings.TrimRight("  "+line, " ") + "\n")
		}
	}
	for _, section := range sectionsOf(command) {
		fmt.Fprintf(&page, "\n%s:\n%s", section.Name(), section.FlagUsagesWrapped(pageWidth))
	}
	return page.String()
}

// sectionsOf returns the command's flags as a set for each section, named by its title.
func sectionsOf(command *cobra.Command) []*pflag.FlagSet {
	var sections []*pflag.FlagSet
	var current *pflag.FlagSet
	flagsOf(command).VisitAll(func(flag *pflag.Flag) {
		value, shown := valueOf(flag), *flag
		if current == nil || current.Name() != value.section {
			current = newFlagSet(value.section)
			sections = append(sections, current)
		}
		if value.env != "" {
			shown.Usage += " [$" + value.env + "]"
		}
		if value.isOptional() {
			shown.NoOptDefVal = value.Placeholder // pflag prints this as --name[=PLACEHOLDER].
		}
		current.AddFlag(&shown)
	})
	return sections
}
