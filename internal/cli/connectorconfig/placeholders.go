package connectorconfig

import (
	"regexp"
	"strings"
)

var placeholder = regexp.MustCompile(`\$\{[^}]*\}`)

// expand fills in ${NAME}, ${env:NAME} and ${file:PATH:KEY}, and reports whether
// it found them all.
func expand(value string, environ []string) (expanded string, complete bool) {
	complete = true
	expanded = placeholder.ReplaceAllStringFunc(value, func(reference string) string {
		found, ok := lookUp(reference[len("${"):len(reference)-len("}")], environ)
		complete = complete && ok
		return found
	})
	return expanded, complete
}

func lookUp(reference string, environ []string) (string, bool) {
	if place, inFile := strings.CutPrefix(reference, "file:"); inFile {
		colon := strings.LastIndexByte(place, ':')
		if colon < 0 {
			return "", false
		}
		// Kafka's FileConfigProvider reads UTF-8, unlike the rest of Kafka.
		text, err := readText(place[:colon])
		if err != nil {
			return "", false
		}
		file, err := parseProperties(text)
		value, ok := file[place[colon+1:]]
		return value, ok && err == nil
	}
	for _, entry := range environ {
		if value, ok := strings.CutPrefix(entry, strings.TrimPrefix(reference, "env:")+"="); ok {
			return value, true
		}
	}
	return "", false
}
