package console

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/words"
)

// advice is one of ctcast's messages, with the commands and statements in it ready to be copied.
type advice struct {
	Text     string
	Remedies []string
}

const (
	// quotedName is how messages give names. Whatever it contains is not a remedy.
	quotedName = `"(?:[^"\\]|\\.)*"`
	// shellWord is what words.ForShell writes, so a command has nothing else that a shell would obey.
	shellWord   = `(?:[\pL\pN._:/=-]+|'[^']*'(?:\\''[^']*')*|\$'[^']*')`
	command     = "`ctcast(?: " + shellWord + ")+`"
	sqlWord     = `(?:'(?:[^']|'')*'|\[(?:[^\]]|\]\])*\]|[\w@.,=() -])`
	statement   = `\b(?:USE|EXEC|ALTER) ` + sqlWord + `+;`
	statements  = statement + `(?:\s+` + statement + `)*`
	inBackticks = "`[^`]+`"
)

var (
	remedyPattern = regexp.MustCompile(quotedName + "|" + command + "|" + statements)
	codePattern   = regexp.MustCompile(quotedName + "|" + command + "|" + statements + "|" + inBackticks)
	// lacksTable matches a command that a message names without the table that it needs.
	lacksTable = regexp.MustCompile("^`ctcast (?:snapshot|pause|resume|offsets (?:reset|set|follow|accept-copy))(?: --to [^ `]+| --[a-z-]+)*`$")
)

// adviceOf adds flags to each command, so that it reaches the pipeline that the message is about.
func adviceOf(message string, flags []string) advice {
	a := advice{Text: message}
	for _, found := range remedyPattern.FindAllString(message, -1) {
		// What is copied must be what is seen.
		oneLine := strings.ReplaceAll(found, "\n", " ")
		if found[0] == '"' || lacksTable.MatchString(found) || words.Printable(oneLine) != oneLine {
			continue
		}
		if found[0] == '`' {
			found = found[1 : len(found)-1]
			for _, flag := range flags {
				found += " " + words.ForShell(flag)
			}
		}
		if !slices.Contains(a.Remedies, found) {
			a.Remedies = append(a.Remedies, found)
		}
	}
	return a
}

// adviceOnTable completes the commands that can only be meant for the message's own table.
func adviceOnTable(table, message string, flags []string) advice {
	completed := remedyPattern.ReplaceAllStringFunc(message, func(found string) string {
		if found == "`ctcast snapshot`" || found == "`ctcast resume`" {
			return strings.TrimSuffix(found, "`") + " " + words.ForShell(table) + "`"
		}
		return found
	})
	return advice{Text: message, Remedies: adviceOf(completed, flags).Remedies}
}

// phrase is a part of a message, which is set as code or as prose.
type phrase struct {
	Text string
	Code bool
}

func phrasesOf(message string) (phrases []phrase) {
	add := func(text string, code bool) {
		lines := strings.Split(text, "\n")
		for i := range lines {
			lines[i] = words.Printable(lines[i])
		}
		phrases = append(phrases, phrase{strings.Join(lines, "\n"), code})
	}
	done := 0
	for _, at := range codePattern.FindAllStringIndex(message, -1) {
		if found := message[at[0]:at[1]]; found[0] != '"' {
			add(message[done:at[0]], false)
			add(strings.TrimSuffix(strings.TrimPrefix(found, "`"), "`"), true)
			done = at[1]
		}
	}
	add(message[done:], false)
	return phrases
}
