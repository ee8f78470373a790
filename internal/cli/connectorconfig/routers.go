package connectorconfig

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const (
	physicalTable = "__dbz__physicalTableIdentifier"
	noOriginField = "none"
)

// topicPattern reads a property that matches whole topics, in their letter case. It
// remembers which tables have such topics, as these may get an entry of table-settings.
func (x transform) topicPattern(property string) pattern {
	c := x.connector
	topics := c.compile(property, "(?-i:"+c.get(property)+")")
	parts := x.topicParts("", "")
	var tables []string
	for _, p := range c.after(property, topics, strings.Join(parts[:len(parts)-2], ".")) {
		if len(p.exampleTables()) > 0 {
			tables = appendNew(tables, p.text)
		}
	}
	text := "(?-i:" + strings.Join(tables, "|") + ")"
	if tables != nil && !slices.ContainsFunc(x.topicPatterns, func(p pattern) bool { return p.text == text }) {
		x.topicPatterns = append(x.topicPatterns, c.compile(property, text))
	}
	return topics
}

// replacement returns a property in which ${name} is a group, and only ${provider:name} a placeholder.
func (x transform) replacement(option string) string {
	name := x.name + "." + option
	x.connector.read[name] = true
	return placeholder.ReplaceAllStringFunc(x.connector.own[name], func(reference string) string {
		if !strings.Contains(reference, ":") {
			return reference
		}
		return x.connector.fill(name, reference)
	})
}

var javaReference = regexp.MustCompile(`\\.|\$\d`)

// renamer returns a function that does what Java's replaceFirst does to a topic that matches as a whole.
func (x transform) renamer(regexOption, replacementOption string) func(topic string) (renamed string, matched bool) {
	whole := x.topicPattern(x.name + "." + regexOption)
	first := regexp.MustCompile("(?s)" + whole.text) // it has been compiled within a group
	template := javaReference.ReplaceAllStringFunc(x.replacement(replacementOption), func(reference string) string {
		if reference[0] == '$' {
			return "${" + reference[1:] + "}" // Go would read on after the number
		}
		return strings.ReplaceAll(reference[1:], "$", "$$")
	})
	return func(topic string) (string, bool) {
		if !whole.match(topic) {
			return topic, false
		}
		at := first.FindStringSubmatchIndex(topic)
		return topic[:at[0]] + string(first.ExpandString(nil, template, topic, at)) + topic[at[1]:], true
	}
}

func (x transform) regexRouter() func(*record) {
	rename := x.renamer("regex", "replacement")
	return func(r *record) { r.topic, _ = rename(r.topic) }
}

// logicalRouter translates ByLogicalTableRouter, which also renames the schemas and adds the origin to the key.
func (x transform) logicalRouter(defaultField string) func(*record) {
	c := x.connector
	rename, originOf := x.renamer("topic.regex", "topic.replacement"), func(topic string) (string, bool) { return topic, true }
	if x.get("key.field.regex") != "" {
		originOf = x.renamer("key.field.regex", "key.field.replacement")
	}
	unique, field := x.flag("key.enforce.uniqueness", true), cmp.Or(x.get("key.field.name"), defaultField)
	modes := []string{"none", "avro", "avro_unicode"}
	own, general := c.choice(x.name+".schema.name.adjustment.mode", modes...), c.choice("schema.name.adjustment.mode", modes...)
	if c.legacy() && x.get("schema.name.adjustment.mode") == "" {
		own = "avro"
	}
	valueSchemas := c.converter("value").hasSchemas()
	x.ignore("logical.", "key.field.")
	return func(r *record) {
		topic, matched := rename(r.topic)
		if !matched || topic == "" {
			return
		}
		adjusts := strings.Contains(topic, "-") || own == "avro_unicode" || general == "avro_unicode"
		switch {
		case unique && r.originField != "":
			c.fail("%s adds a second origin to the key, and ctcast writes one; load the tables into new topics with `ctcast run`", shownName(x.name))
		case r.flattened && valueSchemas:
			x.needConsent(x.name, "it follows the flattening, so it renames only the key's schema; ctcast names the value's after the new topic too")
		case own != general && adjusts && valueSchemas:
			x.needConsent(x.name, "the names of its schemas will follow the connector's schema.name.adjustment.mode, not its own")
		}
		if unique {
			r.origin, _ = originOf(r.topic)
			r.originField = field
		}
		r.topic, r.namespace, r.shared = topic, topic, true
	}
}
