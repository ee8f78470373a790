package odbc

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Quoting is how a driver reads the values of a connection string.
type Quoting int

const (
	// Braces is ODBC's own way: a value in braces may hold anything, with } doubled.
	Braces Quoting = iota
	// Verbatim is IBM's: a value runs from its first non-blank to the next semicolon,
	// and braces are a part of it.
	Verbatim
)

var keyword = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_. -]*$`)

// connectionString begins with the driver and the data source, of which managers
// take the first. Secrets go last, where a driver that misreads braces harms least.
func connectionString(attributes []Attribute, quoting Quoting) (string, error) {
	rank := func(a Attribute) int {
		switch {
		case strings.EqualFold(a.Key, "DRIVER"):
			return 0
		case strings.EqualFold(a.Key, "DSN"):
			return 1
		case isSecret(a.Key):
			return 3
		}
		return 2
	}
	var text strings.Builder
	for _, a := range slices.SortedStableFunc(slices.Values(attributes), func(a, b Attribute) int { return rank(a) - rank(b) }) {
		if !keyword.MatchString(a.Key) {
			return "", errors.New("the name of an option in the source's URL is not an ODBC keyword; use letters, digits and _")
		}
		if rank(a) <= 1 {
			a.Key = strings.ToUpper(a.Key)
		}
		value, err := quoting.quote(a)
		if err != nil {
			return "", err
		}
		text.WriteString(a.Key + "=" + value + ";")
	}
	// The length is passed as a 16-bit number, and managers copy into less.
	const longest = 8000
	if text.Len() > longest {
		return "", fmt.Errorf("the ODBC connection string has over %d bytes; move options to a data source, and name it with ?dsn=", longest)
	}
	return text.String(), nil
}

// quote writes a value so that the driver reads it back as it is.
func (q Quoting) quote(a Attribute) (string, error) {
	switch {
	case strings.ContainsRune(a.Value, 0):
		return "", fmt.Errorf("the ODBC option %s contains a NUL character, which ODBC cannot pass on; remove it", a.Key)
	case a.Key == "DRIVER":
		// The driver manager reads this one.
		return inBraces(a.Value), nil
	case q == Verbatim && strings.Contains(a.Value, ";"):
		return "", fmt.Errorf("%s contains a semicolon, which this database's driver cannot pass on; choose one without", a.describe())
	case q == Verbatim && strings.TrimLeftFunc(a.Value, unicode.IsSpace) != a.Value:
		return "", fmt.Errorf("%s begins with a blank, which this database's driver would drop; choose one without", a.describe())
	case q == Braces && needsBraces(a.Value):
		return inBraces(a.Value), nil
	}
	return a.Value, nil
}

// needsBraces includes % and +, which some drivers take for escapes in a bare password.
func needsBraces(value string) bool {
	return strings.ContainsAny(value, ";{}%+") || strings.TrimSpace(value) != value
}

func inBraces(value string) string { return "{" + strings.ReplaceAll(value, "}", "}}") + "}" }

// describe names an attribute for a message.
func (a Attribute) describe() string {
	if strings.EqualFold(a.Key, "PWD") {
		return "the password"
	}
	return "the value of " + a.Key
}

func isSecret(key string) bool {
	key = strings.ToLower(key)
	return slices.ContainsFunc([]string{"pwd", "password", "secret", "token", "apikey"}, func(word string) bool { return strings.Contains(key, word) })
}

// hideSecrets also hides the pieces into which a driver may have cut a secret.
func hideSecrets(message string, attributes []Attribute) string {
	const hidden, shortestPiece = "***", 4
	for _, a := range attributes {
		if !isSecret(a.Key) || a.Value == "" {
			continue
		}
		message = strings.NewReplacer(inBraces(a.Value), hidden, a.Value, hidden).Replace(message)
		for _, piece := range strings.FieldsFunc(a.Value, func(r rune) bool { return strings.ContainsRune(";{}=", r) }) {
			if len(piece) >= shortestPiece {
				message = strings.ReplaceAll(message, piece, hidden)
			}
		}
	}
	return message
}
