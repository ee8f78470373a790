package connectorconfig

import (
	"fmt"
	"slices"
	"strings"
)

const (
	kafkaTransforms    = "org.apache.kafka.connect.transforms."
	debeziumTransforms = "io.debezium.transforms."
)

// step is one of the connector's transforms.
type step struct {
	// router is the transform's name, if it renames topics.
	router  string
	applies func(topic string) bool
	apply   func(*record)
}

// transform is the properties of one transform.
type transform struct {
	*Translation
	// name is transforms.ALIAS.
	name string
}

func (x transform) get(option string) string { return x.connector.get(x.name + "." + option) }

func (x transform) flag(option string, byDefault bool) bool {
	return x.connector.flag(x.name+"."+option, byDefault)
}

// ignore passes over options that change no record.
func (x transform) ignore(options ...string) {
	for _, option := range options {
		for _, name := range x.connector.under(x.name + "." + option) {
			x.connector.read[name] = true
		}
	}
}

func (t *Translation) translateTransforms() {
	for _, alias := range splitList(t.connector.get("transforms")) {
		x := transform{t, "transforms." + alias}
		s := x.step()
		if s.applies == nil || s.apply == nil {
			t.needConsent(x.name, fmt.Sprintf("this transform (%s) is not applied, so whatever it hides, drops or changes is published as the table has it",
				shownClass(x.get("type"))))
			x.ignore("")
			continue
		}
		t.steps = append(t.steps, s)
	}
}

// step returns an incomplete step if ctcast has no equivalent.
func (x transform) step() step {
	class := x.get("type")
	predicate, negated := "predicates."+x.get("predicate"), x.flag("negate", false)
	s := step{applies: func(string) bool { return true }}
	if x.get("predicate") != "" {
		switch x.connector.get(predicate + ".type") {
		case kafkaTransforms + "predicates.TopicNameMatches":
			topics := x.topicPattern(predicate + ".pattern")
			s.applies = func(topic string) bool { return topics.match(topic) != negated }
		case kafkaTransforms + "predicates.RecordIsTombstone":
			if class == kafkaTransforms+"Filter" && !negated {
				s.apply = x.dropTombstones
			}
			return s
		default:
			return step{}
		}
	}
	switch class {
	case debeziumTransforms + "ExtractNewRecordState":
		s.apply = x.flatten()
	case kafkaTransforms + "RegexRouter":
		s.router, s.apply = x.name, x.regexRouter()
	case debeziumTransforms + "ByLogicalTableRouter":
		s.router, s.apply = x.name, x.logicalRouter(physicalTable)
	case debeziumTransforms + "ToLogicalTopicRouter":
		s.router, s.apply = x.name, x.logicalRouter("__dbz__sourceIdentifier")
	case debeziumTransforms + "outbox.EventRouter":
		s.apply = x.outbox()
	case debeziumTransforms + "Filter":
		s.apply = x.operationFilter()
	case kafkaTransforms + "ExtractField$Key":
		s.apply = x.extractKey()
	case kafkaTransforms + "ValueToKey":
		s.apply = x.valueToKey()
	}
	return s
}

func (x transform) dropTombstones(r *record) {
	r.dropsTombstones = true
	if r.flattened {
		x.deletes = map[string]string{"tombstone": "drop", "drop": "drop", "rewrite": "rewrite", "rewrite-with-tombstone": "rewrite"}[x.deletes]
	}
}

func (x transform) extractKey() func(*record) {
	field := x.get("field")
	x.ignore("replace.null.with.default")
	return func(r *record) {
		r.bareKey, r.origin, r.originField = field, "", ""
	}
}

func (x transform) valueToKey() func(*record) {
	fields := x.get("fields")
	x.ignore("replace.null.with.default")
	return func(r *record) {
		if !r.flattened && !r.side {
			x.connector.fail("%s makes the key from a value that is not a flattened row, which ctcast cannot do; name the key's columns with --set %s=...", shownName(x.name), keyColumns)
		}
		r.keyFields, r.keyTransform, r.bareKey, r.origin, r.originField = fields, x.name, "", "", ""
	}
}

// translateCommonEffects writes the effects of transforms that ctcast has for all tables or for none.
func (t *Translation) translateCommonEffects() {
	c := t.connector
	var records []record
	for _, name := range t.selection.names {
		if r := t.route(name); r.outbox == nil {
			records = append(records, r)
		}
	}
	onAll := func(effect string, has func(record) bool) bool {
		some := slices.ContainsFunc(records, has)
		all := !slices.ContainsFunc(records, func(r record) bool { return !has(r) })
		switch {
		case !some || all:
		case c.offline && !t.selection.byName:
			t.note("transforms", "they "+effect+" for some names only, so the import will refuse if it finds tables of both kinds")
		default:
			c.fail("its transforms %s for some tables only, and a pipeline does that for all or none; "+
				"import each group of tables with --set table.include.list=..., and its own --name and --output", effect)
		}
		return some
	}
	if onAll("flatten rows", func(r record) bool { return r.flattened }) {
		t.writeFlatten()
	}
	t.setIf(onAll("drop tombstones", func(r record) bool { return r.dropsTombstones && !r.flattened }), "tombstones", "off")
	if len(records) > 0 && t.valueFormat != "" {
		c.fail("value.converter is %s, which ctcast writes only for an outbox; for tables it writes what %s or %s does",
			shownClass(c.converter("value").class), jsonConverter, avroConverter)
	}
	for _, r := range records {
		if r.keyFields != "" && r.bareKey == "" && c.converter("key").hasSchemas() {
			c.fail("%s gives keys a schema without a name, which ctcast cannot write, so every key would change; "+
				"load the tables into new topics with `ctcast run`", shownName(r.keyTransform))
		}
	}
}

func (x transform) flatten() func(*record) {
	if x.flattener != "" {
		return nil
	}
	x.flattener = x.name
	x.deletes = x.deleteMode()
	x.ignore("add.fields", "add.headers", "replace.null.with.default")
	for _, option := range x.connector.under(x.name + ".") {
		if !x.connector.read[option] {
			x.connector.read[option] = true
			x.needConsent(option, "rows are flattened without this option")
		}
	}
	return func(r *record) { r.flattened = !r.side && r.outbox == nil }
}

func (x transform) deleteMode() string {
	c, prefix := x.connector, x.name+"."
	const mode = "delete.tombstone.handling.mode"
	deletes := c.choice(prefix+mode, "tombstone", "delete-to-tombstone", "drop", "rewrite", "rewrite-with-tombstone")
	older := x.get("delete.handling.mode") + x.get("drop.tombstones")
	switch {
	case x.get(mode) != "":
		return strings.TrimPrefix(deletes, "delete-to-")
	case older != "":
		return olderDeleteMode(c.choice(prefix+"delete.handling.mode", "drop", "none", "rewrite"), x.flag("drop.tombstones", true))
	}
	x.note(prefix+mode, "a delete becomes a tombstone; if your release of Debezium dropped deletes, add `flatten-deletes: drop`")
	return deletes
}

func (t *Translation) writeFlatten() {
	c := t.connector
	t.Set("flatten", "true")
	t.setIf(t.deletes != "tombstone", "flatten-deletes", t.deletes)
	for _, part := range []string{"field", "header"} {
		added := t.flattener + ".add." + part + "s"
		t.Set("flatten-"+part+"s", strings.Join(splitList(c.get(added)), ","))
		if _, given := c.own[added+".prefix"]; given {
			t.put("flatten-"+part+"-prefix", c.get(added+".prefix"))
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
