package sandbox

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/ctcast/ctcast/internal/words"
)

var (
	commandLine   = regexp.MustCompile(`^\s*(?::[A-Za-z]+|!!)`)
	setvarLine    = regexp.MustCompile(`(?i)^\s*:setvar\s+([\w-]+)(?:\s+(?:"((?:[^"\n]|"")*)"|([^\s"]+)))?\s*(?:--.*)?\s*$`)
	onErrorLine   = regexp.MustCompile(`(?i)^\s*:on\s+error\s+exit\s*$`)
	variableUsage = regexp.MustCompile(`\$\(([\w-]+)\)`)
)

// scriptVariables holds sqlcmd's variables, by their names in lower case.
type scriptVariables map[string]string

// parseVariables reads the values of --var.
func parseVariables(assignments []string) (scriptVariables, error) {
	variables := scriptVariables{}
	for _, assignment := range assignments {
		name, value, ok := strings.Cut(assignment, "=")
		if !ok {
			return nil, fmt.Errorf("--var %s has no value; write NAME=VALUE", words.Printable(name))
		}
		variables[strings.ToLower(name)] = value
	}
	return variables, nil
}

// expand obeys a script's sqlcmd commands, and replaces its variables. A command leaves an empty line.
func (v scriptVariables) expand(s script) (script, error) {
	var expanded strings.Builder
	var inside enclosure
	number := 0
	for line := range strings.Lines(s.text) {
		number++
		var err error
		if inside == (enclosure{}) && commandLine.MatchString(line) {
			line, err = "\n", v.obey(line)
		} else {
			line, err = v.substitute(line, inside)
		}
		if err != nil {
			return script{}, fmt.Errorf("%s, line %d: %w", s.name, number, err)
		}
		inside.scan(line)
		if expanded.Len()+len(line) > maxScriptBytes {
			return script{}, tooLarge(s.name)
		}
		expanded.WriteString(line)
	}
	return script{s.name, expanded.String()}, nil
}

func (v scriptVariables) obey(line string) error {
	match := setvarLine.FindStringSubmatch(line)
	switch command := strings.TrimSpace(commandLine.FindString(line)); {
	case match != nil:
		v[strings.ToLower(match[1])] = strings.ReplaceAll(match[2], `""`, `"`) + match[3]
	case onErrorLine.MatchString(line): // which is always so
	case strings.EqualFold(command, ":setvar"):
		return fmt.Errorf(`%s needs a name and one value; write :setvar NAME "VALUE"`, command)
	default:
		return fmt.Errorf("the sqlcmd command %s is not supported; remove it, and name each script with --file", command)
	}
	return nil
}

// substitute replaces the variables in a line. In a string or a comment, an undefined one is just text.
func (v scriptVariables) substitute(line string, inside enclosure) (string, error) {
	var result strings.Builder
	done, inLineComment := 0, false
	for _, at := range variableUsage.FindAllStringSubmatchIndex(line, -1) {
		before := line[done:at[0]]
		written, name := line[at[0]:at[1]], line[at[2]:at[3]]
		inLineComment = inLineComment || inside.scan(before)
		value, defined := v[strings.ToLower(name)]
		switch {
		case defined:
		case inLineComment || inside.comments > 0 || inside.closer == '\'':
			value = written
		default:
			return "", fmt.Errorf("the variable %s is not defined; set it with --var %s=VALUE", name, name)
		}
		result.WriteString(before + value)
		done = at[1]
		if result.Len() > maxScriptBytes {
			break // The caller refuses the script.
		}
	}
	return result.String() + line[done:], nil
}
