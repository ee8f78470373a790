package connectorconfig

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/ctcast/ctcast/internal/client/kafka"
)

// record is what the connector's transforms make of the records of one topic.
type record struct {
	// namespace is that of the schemas, which not every router renames.
	topic, namespace string
	// originField is the field of the key that has the origin, if there is one.
	origin, originField string
	// shared says that the topic is meant for several tables.
	shared bool
	// keyFields are the columns that replace the key, with commas between them, and bareKey
	// is the only field of the key that is kept. keyTransform names the transform that did so.
	keyFields, bareKey, keyTransform string
	flattened, dropsTombstones       bool
	// skipped are the operations that a filter drops, as Debezium's letters.
	skipped string
	outbox  *outboxSettings
	// side says that the records are heartbeats, transactions or schema changes.
	side bool
}

// topicParts returns what Debezium joins to name a table's topic.
func (t *Translation) topicParts(schema, table string) []string {
	if t.connector.omitsDatabase {
		return []string{t.connector.Prefix, schema, table}
	}
	return []string{t.connector.Prefix, t.database, schema, table}
}

// route returns what becomes of the records of a schema.table.
func (t *Translation) route(name string) record {
	const longestTopic = 249
	schema, table, _ := strings.Cut(name, ".")
	var topic strings.Builder
	for _, unit := range utf16.Encode([]rune(strings.Join(t.topicParts(schema, table), t.delimiter))) {
		topic.WriteString(kafka.TopicName(string(rune(unit))))
	}
	return t.transform(record{topic: topic.String()[:min(topic.Len(), longestTopic)]})
}

func (t *Translation) transform(r record) record {
	r.namespace = r.topic
	for _, s := range t.steps {
		if r.outbox != nil && s.router != "" {
			t.connector.fail("%s may rename the topics of an outbox, which ctcast does not do; with --set, put it before the outbox in transforms, "+
				"and give the final name as route.topic.replacement", shownName(s.router))
		} else if s.applies(r.topic) {
			s.apply(&r)
		}
	}
	return r
}

// unrouted returns the record of a table that has no table-settings, as a template.
func (t *Translation) unrouted() record {
	topic := kafka.TopicName(t.connector.Prefix, t.database) + ".{schema}.{table}"
	if t.connector.legacy() {
		topic = t.connector.Prefix + ".{schema}.{table}"
	}
	return record{topic: topic, namespace: topic}
}

// routed is a table with the part of its record that table-settings describe.
type routed struct {
	name string
	record
}

func (t *Translation) routeAll(names []string) (all []routed) {
	for _, name := range names {
		r := t.route(name)
		r.flattened, r.dropsTombstones, r.keyFields, r.keyTransform = false, false, "", ""
		all = append(all, routed{name, r})
	}
	return all
}

func (r record) replace(names *strings.Replacer) record {
	r.topic, r.namespace, r.origin = names.Replace(r.topic), names.Replace(r.namespace), names.Replace(r.origin)
	return r
}

// follows reports whether ctcast would make a table's record from a template.
func (r routed) follows(template record) bool {
	schema, table, _ := strings.Cut(r.name, ".")
	return r.record == template.replace(strings.NewReplacer("{schema}", kafka.TopicName(schema), "{table}", kafka.TopicName(table)))
}

// templateOf returns the template that all of some tables follow, if there is one.
func templateOf(tables []routed) (record, bool) {
	// A long name is the least likely to occur in a topic by chance.
	shorterPart := func(r routed) int {
		schema, table, _ := strings.Cut(r.name, ".")
		return min(len(schema), len(table))
	}
	tables = slices.SortedStableFunc(slices.Values(tables), func(a, b routed) int {
		return cmp.Or(shorterPart(b)-shorterPart(a), len(b.name)-len(a.name))
	})
	for _, r := range tables[:min(len(tables), 10)] {
		schema, table, _ := strings.Cut(r.name, ".")
		for _, names := range [][]string{{table, "{table}", schema, "{schema}"}, {table, "{table}"}, {schema, "{schema}"}, {}} {
			template := r.replace(strings.NewReplacer(names...))
			if !slices.ContainsFunc(tables, func(other routed) bool { return !other.follows(template) }) {
				return template, true
			}
		}
	}
	return record{}, false
}

// liveRoute is a template for the present and later tables that a pattern matches.
type liveRoute struct {
	tables   pattern
	template record
}

// merges reports whether a later table could get the topic of another.
func (t *Translation) merges(route liveRoute) bool {
	return !t.selection.byName && route.tables.plain(tableDots) == "" && !strings.Contains(route.template.topic, "{table}")
}

// liveRoutes tries to describe all of some tables with one template for each heading.
// It fails if one of them would then get another record than the connector gives it.
func (t *Translation) liveRoutes(headings patterns, tables []routed) (routes []liveRoute, found bool) {
	groups := make([][]routed, len(headings))
	for _, r := range tables {
		matches := func(p pattern) bool { return p.match(r.name) }
		i := slices.IndexFunc(headings, matches)
		switch {
		case i < 0 && r.follows(t.unrouted()):
		case i < 0, slices.ContainsFunc(headings[i+1:], matches):
			return nil, false
		default:
			groups[i] = append(groups[i], r)
		}
	}
	for i, group := range groups {
		if len(group) == 0 {
			continue
		}
		template, found := templateOf(group)
		// ctcast refuses an entry that matches no table.
		if !found || len(headings[i].among(t.selection.names)) == 0 {
			return nil, false
		}
		routes = append(routes, liveRoute{headings[i], template})
	}
	return routes, true
}

// findLiveRoutes looks for templates that also suit later tables. A router may do what no
// template can, so each is tried on today's tables and on examples made from the connector's patterns.
func (t *Translation) findLiveRoutes() []liveRoute {
	s, everything := &t.selection, patterns{t.connector.compile("", ".*")}
	// Other names may become a topic in another way than here, and get entries of their own.
	present := slices.DeleteFunc(slices.Clone(s.names), func(name string) bool { return !exampleTable.MatchString(name) })
	trials := [][]string{slices.Concat(everything, t.topicPatterns, s.include).exampleTables()}
	if !s.byName {
		trials = append(trials, t.exampleTables(t.topicPatterns))
	}
	for _, examples := range trials {
		// What is wrong with a mere example is no finding.
		findings, err := t.Findings, t.connector.err
		tables := t.routeAll(slices.Concat(present, examples))
		t.Findings, t.connector.err = findings, err
		for _, headings := range slices.AppendSeq([]patterns{nil, everything, t.topicPatterns}, slices.Chunk(t.topicPatterns, 1)) {
			if routes, found := t.liveRoutes(headings, tables); found {
				return routes
			}
		}
	}
	t.listByName(t.connector.firstUnder("transforms", "topic."), "no template gives every table the connector's topic")
	return nil
}

func (t *Translation) translateRoutes() {
	routes, tables := t.findLiveRoutes(), t.routeAll(t.selection.names)
	writers := map[string]int{}
	for _, r := range tables {
		writers[r.topic]++
	}
	for _, route := range routes {
		entry := t.entry(route.tables.spell(tableDots, t.selection.names))
		t.writeRoute(entry, route.template)
		if t.merges(route) {
			entry.share()
		}
	}
	for _, r := range tables {
		template, shared := t.unrouted(), r.shared
		if i := slices.IndexFunc(routes, func(route liveRoute) bool { return route.tables.match(r.name) }); i >= 0 {
			template, shared = routes[i].template, shared || t.merges(routes[i])
		}
		if !r.follows(template) {
			t.writeRoute(t.entry(r.name), r.record)
		}
		hasCompany := writers[r.topic] > 1 || t.inOtherDatabases(r)
		if hasCompany && !shared && r.outbox == nil {
			t.entry(r.name).share()
		}
	}
}

// inOtherDatabases reports whether the same table of another of the connector's databases has the same topic.
func (t *Translation) inOtherDatabases(r routed) bool {
	return slices.ContainsFunc(t.connector.databases, func(database string) bool {
		other := *t
		other.database = database
		return !strings.EqualFold(database, t.database) && other.route(r.name).topic == r.topic
	})
}

func (t *Translation) writeRoute(entry *tableSettings, r record) {
	for _, letter := range r.skipped {
		entry.Skip = appendNew(entry.Skip, operations()[string(letter)])
	}
	entry.BareKey, entry.Outbox = r.bareKey != "", r.outbox
	if r.outbox != nil {
		return
	}
	unrouted := t.unrouted()
	if r.topic != unrouted.topic {
		entry.Topic = r.topic
	}
	if r.namespace != r.topic {
		entry.RecordNamespace = r.namespace
	}
	if !r.shared {
		return
	}
	entry.SharedTopic = true
	if r.originField != physicalTable {
		entry.OriginField = cmp.Or(r.originField, noOriginField)
	}
	if r.origin != unrouted.topic {
		entry.Origin = r.origin
	}
}

// share is for a topic into which a router merges tables and leaves their keys as they are.
func (entry *tableSettings) share() {
	if !entry.SharedTopic && entry.Outbox == nil {
		entry.SharedTopic, entry.OriginField = true, noOriginField
	}
}
