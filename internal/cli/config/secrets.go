package config

import "regexp"

const secretName = `[a-z]*(?:password|pwd|secret|token)\s*=\s*`

// Where a secret's end is in doubt, these patterns match too much. A double quote may
// have been escaped by the message.
var (
	passwordInURL   = regexp.MustCompile(`(://[^/:\s]*:)(?:\S*|[^\d\s][^@\n]*)@`)
	secretInQuery   = regexp.MustCompile(`(?i)([?&]` + secretName + `)[^&\s]+`)
	secretAsKeyword = regexp.MustCompile(`(?i)((?:^|[^?&\w])` + secretName + `)` +
		`(?:\{(?:[^}]|\}\})*|'(?:[^']|'')*|\\?"(?:[^"]|"\\?")*|[^;\n])[^;\n]*`)
)

// HideSecrets masks the passwords of any URLs and connection strings in a
// message. They get there when one is given in another setting's place.
func HideSecrets(message string) string {
	message = secretAsKeyword.ReplaceAllString(message, "${1}xxxxx")
	message = passwordInURL.ReplaceAllString(message, "${1}xxxxx@")
	return secretInQuery.ReplaceAllString(message, "${1}xxxxx")
}
