package template

import "strings"

// OfTables returns the placeholders of a setting that names something after its table.
func OfTables() []string { return []string{"prefix", "database", "schema", "table"} }

// CheckTopic says what is wrong with a table's `topic`, if it has one.
func CheckTopic(text string) error {
	if text == "" {
		return nil
	}
	_, err := ParseTopic(text, OfTables()...)
	return err
}

// CheckNamespace says what is wrong with a table's `record-namespace`. One without
// placeholders is left to the format.
func CheckNamespace(text string) error {
	if !strings.ContainsAny(text, "{}") {
		return nil
	}
	return CheckTopic(text)
}

// CheckText says what is wrong with a table's template that names no topic, such as its `origin`.
func CheckText(text string) error {
	_, err := Parse(text, OfTables()...)
	return err
}

// Route is the placeholder for the value that routes an outbox's message.
const Route = "route"

// ParseRoute reads the `topic` of an outbox.
func ParseRoute(text string) (Template, error) {
	return ParseTopic(text, append([]string{Route}, OfTables()...)...)
}

// CheckRoute says what is wrong with the `topic` of an outbox, if it has one.
func CheckRoute(text string) error {
	if text == "" {
		return nil
	}
	_, err := ParseRoute(text)
	return err
}
