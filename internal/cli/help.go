package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ctcast/ctcast/internal/cli/config"
)

const (
	helpWidth = 100
	// These are the columns at which the descriptions of commands and of flags begin.
	commandColumn = 20
	flagColumn    = 34
)

// useHelp replaces cobra's help, which has one unwrapped list of flags.
func useHelp(root *cobra.Command) {
	root.SetHelpFunc(func(command *cobra.Command, _ []string) { command.Print(helpOf(command)) })
	root.SetHelpCommand(&cobra.Command{
		Use:     "help [COMMAND|TOPIC]",
		Short:   "Describe a command or a help topic",
		Example: "  " + root.Name() + " help",
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return helpSubjects(root), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(_ *cobra.Command, args []string) error {
			command, rest, err := root.Find(args)
			if err != nil {
				return UsageError(err)
			}
			if len(rest) > 0 && command.HasSubCommands() {
				return usagef("there is no help on %q; choose from %s", config.LeadingName(rest[0]), strings.Join(helpSubjects(command), ", "))
			}
			return command.Help()
		},
	})
}

func helpSubjects(command *cobra.Command) []string {
	names := subcommands(command)
	for _, sub := range command.Commands() {
		if sub.IsAdditionalHelpTopicCommand() {
			names = append(names, sub.Name())
		}
	}
	return names
}

// addCommands lists commands under a heading of the parent's help.
func addCommands(parent *cobra.Command, heading string, commands ...*cobra.Command) {
	parent.AddGroup(&cobra.Group{ID: heading, Title: heading})
	for _, command := range commands {
		command.GroupID = heading
	}
	parent.AddCommand(commands...)
}

func helpOf(command *cobra.Command) string {
	var page helpPage
	page.WriteString(cmp.Or(command.Long, command.Short+".") + "\n")
	isTopic := command.IsAdditionalHelpTopicCommand()
	if !isTopic {
		page.heading("Usage")
		page.WriteString("  " + usageOf(command) + "\n")
	}
	if command.Example != "" {
		page.heading("Examples")
		page.WriteString(command.Example + "\n")
	}
	if !isTopic {
		page.commands(command)
		page.flagsOf(command)
	}
	return page.String()
}

func usageOf(command *cobra.Command) string {
	if command.HasAvailableSubCommands() {
		return command.CommandPath() + " COMMAND [flags]"
	}
	return command.CommandPath() + strings.TrimPrefix(command.Use, command.Name()) + " [flags]"
}

// helpPage is a text of headings and lists, within helpWidth.
type helpPage struct{ strings.Builder }

func (p *helpPage) heading(title string) { fmt.Fprintf(&p.Builder, "\n%s:\n", title) }

// entry writes a term, and its description from a column on. A long term has a line to itself.
func (p *helpPage) entry(term, description string, column int) {
	line := "  " + term + " "
	if len(line) >= column {
		p.WriteString("  " + term + "\n")
		line = ""
	}
	line = fmt.Sprintf("%-*s", column-1, line)
	for word := range strings.FieldsSeq(description) {
		if len(line)+1+len(word) > helpWidth {
			p.WriteString(line + "\n")
			line = strings.Repeat(" ", column-1)
		}
		line += " " + word
	}
	p.WriteString(line + "\n")
}

func (p *helpPage) commands(parent *cobra.Command) {
	list := func(title string, belongs func(*cobra.Command) bool) {
		members := slices.DeleteFunc(slices.Clone(parent.Commands()), func(c *cobra.Command) bool { return !belongs(c) })
		if len(members) > 0 {
			p.heading(title)
		}
		for _, command := range members {
			p.entry(command.Name(), command.Short, commandColumn)
		}
	}
	rest := "Commands"
	for _, group := range parent.Groups() {
		list(group.Title, func(c *cobra.Command) bool { return c.GroupID == group.ID })
		rest = "Other commands"
	}
	list(rest, func(c *cobra.Command) bool { return c.GroupID == "" && (c.IsAvailableCommand() || c.Name() == "help") })
	list("Help topics, for `"+parent.Name()+" help TOPIC`", (*cobra.Command).IsAdditionalHelpTopicCommand)
}

// flagsOf lists a command's own flags and then the general ones. It leaves the connection flags to their topic.
func (p *helpPage) flagsOf(command *cobra.Command) {
	var own, general []*pflag.Flag
	var addresses []string
	command.InitDefaultHelpFlag() // this also brings in the parents' flags
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		switch section := config.SectionOf(flag); {
		case flag.Hidden, flag.Name == "help", flag.Name == "version":
		case section == config.General:
			general = append(general, flag)
		case !slices.Contains(config.ConnectionSections(), section):
			own = append(own, flag)
		case slices.Contains([]string{"source", "brokers", "registry"}, flag.Name):
			addresses = append(addresses, "--"+flag.Name)
		}
	})
	const mostInOneList = 30
	if len(own) > mostInOneList {
		p.sections(own, sectionsAmong(own))
	} else {
		p.flags("Flags", own)
	}
	slices.SortFunc(general, func(a, b *pflag.Flag) int { return cmp.Compare(a.Name, b.Name) })
	p.flags("General flags", general)
	slices.Sort(addresses)
	if len(addresses) > 0 {
		fmt.Fprintf(&p.Builder, "\nFor %s, TLS and logins, see `ctcast help connections`.\n", strings.Join(addresses, ", "))
	}
}

func sectionsAmong(flags []*pflag.Flag) (sections []config.Section) {
	for _, flag := range flags {
		if section := config.SectionOf(flag); !slices.Contains(sections, section) {
			sections = append(sections, section)
		}
	}
	return sections
}

func (p *helpPage) sections(flags []*pflag.Flag, sections []config.Section) {
	for _, section := range sections {
		p.flags(string(section), slices.DeleteFunc(slices.Clone(flags), func(f *pflag.Flag) bool { return config.SectionOf(f) != section }))
	}
}

func (p *helpPage) flags(title string, flags []*pflag.Flag) {
	if len(flags) > 0 {
		p.heading(title)
	}
	for _, flag := range flags {
		term, description := describeFlag(flag)
		p.entry(term, description, flagColumn)
	}
}

func describeFlag(flag *pflag.Flag) (term, description string) {
	argument, usage := pflag.UnquoteUsage(flag)
	description, standard, saysDefault := strings.Cut(usage, " (default: ")
	standard = strings.TrimSuffix(standard, ")")
	if !saysDefault && !slices.Contains([]string{"false", "[]"}, flag.DefValue) {
		standard = flag.DefValue
	}
	term = "--" + flag.Name
	if flag.Shorthand != "" {
		term = "-" + flag.Shorthand + ", " + term
	}
	const longestChoices = 40
	switch isChoice := strings.Contains(argument, "|"); {
	case isChoice && len(argument) > longestChoices:
		term += " CHOICE"
		description += "; one of " + strings.ReplaceAll(argument, "|", ", ")
	case isChoice:
		term += " " + argument
	case argument != "":
		term += " " + strings.ToUpper(argument)
	}
	if standard != "" {
		description += " (default: " + standard + ")"
	}
	return term, description
}
