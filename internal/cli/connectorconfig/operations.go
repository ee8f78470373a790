package connectorconfig

import (
	"regexp"
	"strings"
)

// operations returns the words of `skip` by Debezium's letters.
func operations() map[string]string {
	return map[string]string{"c": "create", "u": "update", "d": "delete"}
}

func (t *Translation) translateSkipped() {
	c := t.connector
	var skip []string
	for _, letter := range splitList(strings.ToLower(c.get("skipped.operations"))) {
		if word, known := operations()[letter]; known {
			skip = appendNew(skip, word)
		}
	}
	if c.flag("skip.messages.without.change", false) {
		skip = append(skip, "unchanged")
	}
	if skip == nil {
		return
	}
	t.entry("*")
	for heading, entry := range t.tableSettings {
		if heading != "*" && entry.Skip == nil {
			continue
		}
		for _, word := range skip {
			entry.Skip = appendNew(entry.Skip, word)
		}
	}
}

var comparesOperation = regexp.MustCompile(`^\s*value\.op\s*(==|!=)=?\s*['"]([cudrt])['"]\s*$`)

// droppedBy returns the letters of the operations for which a script's condition is false. It
// understands only comparisons of value.op, joined by && and ||.
func droppedBy(condition string) (letters string, understood bool) {
	for _, operation := range []string{"c", "u", "d", "r"} {
		passes := false
		for alternative := range strings.SplitSeq(condition, "||") {
			holds := true
			for comparison := range strings.SplitSeq(alternative, "&&") {
				match := comparesOperation.FindStringSubmatch(comparison)
				if match == nil {
					return "", false
				}
				holds = holds && (match[2] == operation) == (match[1] == "==")
			}
			passes = passes || holds
		}
		if !passes {
			letters += operation
		}
	}
	return letters, true
}

// operationFilter translates Debezium's Filter, if its script looks only at the operation.
func (x transform) operationFilter() func(*record) {
	c := x.connector
	dropped, understood := droppedBy(x.get("condition"))
	if !understood {
		return nil
	}
	topics := c.compile("", ".*")
	if x.get("topic.regex") != "" {
		topics = x.topicPattern(x.name + ".topic.regex")
	}
	dropsTombstones := c.choice(x.name+".null.handling.mode", "keep", "drop") == "drop"
	if strings.Contains(dropped, "d") && !dropsTombstones && c.flag("tombstones.on.delete", true) {
		x.needConsent(x.name, "it drops deletes but keeps their tombstones, and ctcast skips both")
	}
	if strings.Contains(dropped, "r") {
		x.Set("snapshot", "never")
		x.note(x.name, "it drops the rows of snapshots, so no table is loaded unless you run `ctcast snapshot`")
	}
	x.ignore("language")
	return func(r *record) {
		if !topics.match(r.topic) || r.side {
			return
		}
		if r.flattened || r.outbox != nil {
			c.fail("%s reads value.op after another transform has removed it; put it first in transforms, with --set", shownName(x.name))
		}
		r.skipped += strings.ReplaceAll(dropped, "r", "")
		r.dropsTombstones = r.dropsTombstones || dropsTombstones
	}
}
