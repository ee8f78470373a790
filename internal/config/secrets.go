package config

import "regexp"

var (
	passwordInURL    = regexp.MustCompile(`(://[^/:@\s]*:)\S*@`)
	passwordAsOption = regexp.MustCompile(`(?i)\b((?:password|pwd)\s*=\s*)[^;&\s]+`)
)

// HideSecrets masks the passwords of any URLs and connection strings in a
// message. They get there when one is given in another setting's place.
func HideSecrets(message string) string {
	return passwordAsOption.ReplaceAllString(passwordInURL.ReplaceAllString(message, "${1}xxxxx@"), "${1}xxxxx")
}
