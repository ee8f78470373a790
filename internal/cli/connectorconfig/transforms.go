package connectorconfig

import (
	"regexp"
	"strings"
)

// route is one RegexRouter.
type route struct {
	pattern     *regexp.Regexp
	replacement string
}

func (t *Translation) translateTransforms() {
	c := t.connector
	flattened := false
	for _, alias := range splitList(c.get("transforms")) {
		name := "transforms." + alias
		class := c.get(name + ".type")
		switch always := c.get(name+".predicate") == ""; {
		case always && class == "io.debezium.transforms.ExtractNewRecordState" && !flattened:
			flattened = true
			t.translateFlatten(name + ".")
		case always && class == "org.apache.kafka.connect.transforms.RegexRouter":
			t.translateRouter(name)
		default:
			t.needConsent(name, "this transform is not applied, so whatever it hides, drops or changes is published as the table has it")
			for _, option := range c.under(name + ".") {
				c.read[option] = true
			}
		}
	}
}

func (t *Translation) translateFlatten(prefix string) {
	c := t.connector
	t.Set("flatten", "true")
	deletes := c.choice(prefix+"delete.tombstone.handling.mode", "tombstone", "delete-to-tombstone", "drop", "rewrite", "rewrite-with-tombstone")
	_, hasMode := c.own[prefix+"delete.tombstone.handling.mode"]
	if older := c.get(prefix+"delete.handling.mode") + c.get(prefix+"drop.tombstones"); !hasMode && older != "" {
		deletes = olderDeleteMode(c.choice(prefix+"delete.handling.mode", "drop", "none", "rewrite"), c.flag(prefix+"drop.tombstones", true))
	} else if !hasMode {
		t.note(prefix+"delete.tombstone.handling.mode", "a delete becomes a tombstone; if your release of Debezium dropped deletes, add `flatten-deletes: drop`")
	}
	t.setIf(!strings.HasSuffix(deletes, "to-tombstone") && deletes != "tombstone", "flatten-deletes", deletes)
	for _, part := range []string{"field", "header"} {
		added := prefix + "add." + part + "s"
		t.Set("flatten-"+part+"s", strings.Join(splitList(c.get(added)), ","))
		if _, given := c.own[added+".prefix"]; given {
			t.put("flatten-"+part+"-prefix", c.get(added+".prefix"))
		}
	}
	c.read[prefix+"replace.null.with.default"] = true
	for _, option := range c.under(prefix) {
		if !c.read[option] {
			c.read[option] = true
			t.needConsent(option, "rows are flattened without this option")
		}
	}
}

// olderDeleteMode combines the two options that releases before 3.2 have.
func olderDeleteMode(deletes string, dropTombstones bool) string {
	switch {
	case deletes == "rewrite" && !dropTombstones:
		return "rewrite-with-tombstone"
	case deletes == "none" || !dropTombstones:
		return "tombstone"
	}
	return deletes
}

var groupNumber = regexp.MustCompile(`\$(\d)`)

func (t *Translation) translateRouter(name string) {
	c := t.connector
	c.read[name+".replacement"] = true
	// Java ends a group's number at the first letter, where Go would read on.
	replacement := groupNumber.ReplaceAllString(c.own[name+".replacement"], "$${$1}")
	t.routes = append(t.routes, route{c.compile(name+".regex", "", c.get(name+".regex")), replacement})
}

// route returns the topic to which the connector's transforms send a record.
func (t *Translation) route(topic string) string {
	for _, r := range t.routes {
		topic = r.pattern.ReplaceAllString(topic, r.replacement)
	}
	return topic
}
