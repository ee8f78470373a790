package config

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ctcast/ctcast/internal/smallfile"
)

const maxFileBytes = 1 << 20

func readFile(path string) ([]byte, error) {
	data, err := smallfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("%w; check the path given as --config or %s", err, envName(fileKey))
	}
	return data, nil
}

// DecodeText turns a file's bytes into text whose lines end in line feeds. The
// file is in the given encoding, unless a byte order mark says UTF-8 or UTF-16.
func DecodeText(data []byte, standard encoding.Encoding) (string, error) {
	decoded, _, err := transform.Bytes(unicode.BOMOverride(standard.NewDecoder()), data)
	if err != nil {
		return "", err
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	// The decoder puts U+FFFD in place of bytes that it cannot read.
	if at := strings.IndexAny(text, "\ufffd\x00"); at >= 0 {
		return "", fmt.Errorf("line %d: a character cannot be read; save the file as UTF-8", lineAfter(text[:at]))
	}
	return text, nil
}

// ParseDocuments returns the YAML documents of a text, except empty ones.
// Its errors quote nothing of the text.
func ParseDocuments(text string) (documents []*yaml.Node, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, syntaxError(err, text)
		case len(document.Content) > 0 && !isNull(document.Content[0]):
			documents = append(documents, &document)
		}
	}
}

// parseDocument returns the file's one YAML document, or nil if it has none.
func parseDocument(text string) (*yaml.Node, error) {
	documents, err := ParseDocuments(text)
	switch {
	case err != nil || len(documents) == 0:
		return nil, err
	case len(documents) > 1:
		return nil, fmt.Errorf("line %d: a second YAML document begins; remove the ---", documents[1].Line)
	}
	return documents[0].Content[0], nil
}

var unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)

// commonMistakes are causes of syntax errors that the parser's message does not name.
var commonMistakes = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("(?m)^```"), "``` is Markdown, not YAML; remove the line"},
	{regexp.MustCompile(`(?m)^ *\t\s*[^\s#]`), "a tab indents the line; use spaces"},
	{regexp.MustCompile(`(?m)^ *([\w.-]+:|-)?\x{a0}`), "there is a no-break space, as in text copied from a web page; type a plain one"},
	{regexp.MustCompile(`(?m)^[^#'"\n]*[\w-]: +\{\w+\}[^\s,}]`), "a value begins with {; put it in single quotes"},
}

func syntaxError(err error, text string) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	// The parser would quote what follows the star, which may be a password.
	if match := unknownAnchor.FindStringSubmatch(message); match != nil {
		before, _, _ := strings.Cut(text, "*"+match[1])
		return fmt.Errorf("line %d: a value begins with *; put it in single quotes", lineAfter(before))
	}
	for _, mistake := range commonMistakes {
		if at := mistake.pattern.FindStringIndex(text); at != nil {
			return fmt.Errorf("line %d: %s", lineAfter(text[:at[0]]), mistake.advice)
		}
	}
	// The parser counts from zero, and leaves a zero out.
	if !strings.HasPrefix(message, "line ") && !strings.Contains(message, "control characters") {
		message = "line 1: " + message
	}
	return fmt.Errorf("%s; write `key: value`, and put values with special characters in single quotes", message)
}

func lineAfter(text string) int { return 1 + strings.Count(text, "\n") }

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }
