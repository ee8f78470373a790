package producer

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/ctcast/ctcast/source"
)

var (
	// ErrConfig means that the settings are wrong, or do not fit the database.
	ErrConfig = errors.New("bad configuration")
	// ErrIncomplete means that Config.UntilCaughtUp ended with held tables, or timed out.
	ErrIncomplete = errors.New("not caught up")
	// ErrReplaced means that another process has taken over the pipeline.
	ErrReplaced = errors.New("replaced by another copy")

	// errTopicGap is a gap in a table's topic, which only a load can mend. Its text has the remedy.
	errTopicGap = fmt.Errorf("%w in the topic", source.ErrGap)

	errCaughtUp = errors.New("caught up")
	// errNewClient ends a session whose client has cached settings that no longer hold.
	errNewClient = errors.New("a topic has changed")
)

// kafkaError ends a session, but not the pipeline.
type kafkaError struct {
	// topic is set if that topic refused a record.
	topic string
	cause error
}

func (e *kafkaError) Error() string { return e.cause.Error() }
func (e *kafkaError) Unwrap() error { return e.cause }

func fromKafka(err error) error {
	if err == nil {
		return nil
	}
	return &kafkaError{cause: err}
}

func configError(err error) error { return source.Errorf(ErrConfig, "%w", err) }

// holdf makes an error that holds one table, and gapf one that holds it because
// changes may be lost.
func holdf(format string, args ...any) error {
	return source.Errorf(source.ErrUnreadable, format, args...)
}

func gapf(format string, args ...any) error { return source.Errorf(source.ErrGap, format, args...) }

// holdsTable reports whether an error concerns one table, and will not pass at once.
func holdsTable(err error) bool {
	return errors.Is(err, source.ErrUnreadable) || errors.Is(err, source.ErrGap)
}

// passes reports whether an error of the source may be gone at the next try.
func passes(err error) bool {
	return errors.Is(err, source.ErrUnavailable) || errors.Is(err, source.ErrBusy) || errors.Is(err, source.ErrCatalogChanged)
}

// command returns a ctcast command for a table, safe to paste into a shell.
func command(verb, table string) string {
	return fmt.Sprintf("`ctcast %s %s`", verb, shellQuote(table))
}

func shellQuote(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return escapedForShell(text)
	}
	plain := func(r rune) bool { return r == '.' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	if strings.TrimFunc(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// escapedForShell spells out bytes, as a shell reads \u by its locale.
func escapedForShell(text string) string {
	var quoted strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' {
			fmt.Fprintf(&quoted, `\x%02x`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	return "$'" + quoted.String() + "'"
}
