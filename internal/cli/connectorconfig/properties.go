// Package connectorconfig reads what a Debezium SQL Server connector leaves behind:
// its configuration, which it translates into ctcast's, and its offset.
//
// Any property may hold a secret, so messages name properties and never repeat
// their values.
package connectorconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/smallfile"
)

const maxFileBytes = 1 << 20

// Properties configure a connector or a worker.
type Properties map[string]string

// readText reads a file in UTF-8.
func readText(path string) (string, error) {
	data, err := smallfile.Read(path, maxFileBytes)
	if err != nil {
		return "", fmt.Errorf("%s: %w; check that it is the right file", path, err)
	}
	text, err := config.DecodeText(data, unicode.UTF8)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

func isJSONObject(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), "{") }

var (
	jsonList = regexp.MustCompile(`^\s*\[\s*[{"\]]`)
	// jsonClass finds the connector's class, written as JSON, in a line that is not a comment.
	jsonClass = regexp.MustCompile(`(?m)^[ \t]*([^#!\s].*)?"connector\.class"\s*:`)

	errTextBeforeJSON = errors.New("it has text before its JSON, such as a comment or a command; remove everything before the first {")
)

func parseProperties(text string) (Properties, error) {
	switch {
	case isJSONObject(text):
		return parseJSON([]byte(text))
	case jsonList.MatchString(text):
		return nil, errors.New("it holds a JSON list; save one connector's configuration, as GET /connectors/NAME returns it")
	case jsonClass.MatchString(text):
		return nil, errTextBeforeJSON
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	loaded, err := loader.LoadBytes([]byte(text + "\n\n"))
	if err != nil {
		return nil, errors.New(`it is neither JSON nor a properties file; in one of those, write a backslash as \\`)
	}
	parsed := Properties{}
	for name, value := range loaded.Map() {
		// A line of JSON is a valid line of a properties file, but no property has such a name.
		if isJSONObject(name) {
			return nil, errTextBeforeJSON
		}
		parsed[name] = strings.TrimSpace(value)
	}
	return parsed, nil
}

func parseJSON(data []byte) (Properties, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return nil, explainJSON(data, err)
	}
	if wrapped, ok := members["config"]; ok {
		name := members["name"]
		members = nil
		if err := json.Unmarshal(wrapped, &members); err != nil || members == nil {
			return nil, errors.New(`"config" is not an object of properties; save it as GET /connectors/NAME returns it`)
		}
		if name != nil {
			members["name"] = name
		}
	}
	parsed := Properties{}
	for name, raw := range members {
		value := string(raw)
		switch raw[0] {
		case 'n':
			continue
		case '{', '[':
			return nil, fmt.Errorf("the value of %s is a list or an object; Kafka Connect takes text, with commas between items", shownName(name))
		case '"':
			if err := json.Unmarshal(raw, &value); err != nil {
				return nil, explainJSON(raw, err)
			}
		}
		parsed[name] = strings.TrimSpace(value)
	}
	return parsed, nil
}

// explainJSON replaces the parser's message, which may quote a secret from the text.
func explainJSON(data []byte, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:min(int(syntax.Offset), len(data))], []byte("\n"))
		return fmt.Errorf(`line %d is not valid JSON; look for a comment, a comma too many or too few, curly quotes, or a backslash not written as \\`, line)
	}
	return errors.New("its JSON has another shape than Kafka Connect gives it; save it again from Connect's REST interface")
}
