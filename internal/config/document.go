package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

const maxFileBytes = 1 << 20

func readFile(path string) (_ []byte, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, unreadable(err)
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, unreadable(err)
	}
	if len(data) > maxFileBytes {
		return nil, errors.New("the file is over the limit of 1 MiB; check that --config names the file of settings")
	}
	return data, nil
}

func unreadable(err error) error {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = withPath.Err
	}
	return fmt.Errorf("%w; check the path given as --config or %s", err, envName(fileKey))
}

// DecodeText turns a text file as editors save it, in UTF-8 or UTF-16 and with
// any line ends, into UTF-8 with line feeds.
func DecodeText(data []byte) (string, error) {
	if order, ok := utf16Order(data); ok {
		decoded, err := unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data)
		if err != nil || bytes.ContainsRune(decoded, utf8.RuneError) {
			return "", errors.New("the text is damaged UTF-16; save the file as UTF-8")
		}
		data = decoded
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimLeft(string(data), "\ufeff"))
	line := 0
	for content := range strings.Lines(text) {
		line++
		if !utf8.ValidString(content) || strings.ContainsRune(content, 0) {
			return "", fmt.Errorf("line %d: the text is neither UTF-8 nor UTF-16; save the file as UTF-8", line)
		}
	}
	return text, nil
}

// utf16Order knows UTF-16 by its mark, or by the zero half of a first ASCII character.
func utf16Order(data []byte) (unicode.Endianness, bool) {
	switch {
	case len(data) < 2:
		return unicode.LittleEndian, false
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0:
		return unicode.BigEndian, true
	default:
		return unicode.LittleEndian, data[0] == 0xff && data[1] == 0xfe || data[1] == 0
	}
}

// parseDocument returns the file's one YAML document, or nil if it has none.
func parseDocument(text string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var root *yaml.Node
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(err, text)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document begins; remove the ---", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

var unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)

// slips are causes of syntax errors that the parser's message does not name.
var slips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile("(?m)^```"), "``` is Markdown, not YAML; remove the line"},
	{regexp.MustCompile(`(?m)^ *\t\s*[^\s#]`), "a tab indents the line; use spaces"},
	{regexp.MustCompile(`(?m)^ *([\w.-]+:|-)?\x{a0}`), "there is a no-break space, as in text copied from a web page; type a plain one"},
}

func syntaxError(err error, text string) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	// The parser would quote what follows the star, which may be a password.
	if match := unknownAnchor.FindStringSubmatch(message); match != nil {
		before, _, _ := strings.Cut(text, "*"+match[1])
		return fmt.Errorf("line %d: a value begins with *; put it in single quotes", lineAfter(before))
	}
	for _, slip := range slips {
		if at := slip.pattern.FindStringIndex(text); at != nil {
			return fmt.Errorf("line %d: %s", lineAfter(text[:at[0]]), slip.advice)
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
