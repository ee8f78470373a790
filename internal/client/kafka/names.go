package kafka

import (
	"fmt"
	"hash/fnv"
	"strings"
	"unicode"
)

const maxTopicName = 249

func allowedInTopic(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '.' || r == '_' || r == '-'
}

// CheckTopicName says why Kafka would refuse a name.
func CheckTopicName(name string) error {
	if len(name) > maxTopicName {
		return fmt.Errorf("a topic's name has at most %d characters, not %d", maxTopicName, len(name))
	}
	reserved := name == "" || name == "." || name == ".."
	if reserved || replaceForbidden(name) != name {
		return fmt.Errorf("%q is not a valid topic name: use letters, digits, '.', '_' and '-'", name)
	}
	return nil
}

// TopicName joins parts with dots and turns what Kafka forbids into '_'. A name
// that is too long is cut, and ends in a hash of the whole.
func TopicName(parts ...string) string {
	joined := strings.Join(parts, ".")
	if name := replaceForbidden(joined); len(name) <= maxTopicName {
		return name
	}
	return HashedTopicName(joined)
}

// DistinctTopicName is TopicName for a table. It also adds the hash if the schema or
// table has characters outside ASCII. Those all become underscores, so two such tables
// would otherwise often get one name.
func DistinctTopicName(prefix, database, schema, table string) string {
	if strings.ContainsFunc(schema+table, func(r rune) bool { return r > unicode.MaxASCII }) {
		return HashedTopicName(strings.Join([]string{prefix, database, schema, table}, "."))
	}
	return TopicName(prefix, database, schema, table)
}

func replaceForbidden(text string) string {
	return strings.Map(func(r rune) rune {
		if allowedInTopic(r) {
			return r
		}
		return '_'
	}, text)
}

// HashedTopicName is a valid name that ends in a hash of the given one.
func HashedTopicName(joined string) string {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(joined)) // a hash never fails
	name, suffix := replaceForbidden(joined), fmt.Sprintf("-%08x", hash.Sum32())
	return name[:min(len(name), maxTopicName-len(suffix))] + suffix
}

// CollisionKey returns the same key for two topics that cannot exist together. Kafka
// does not tell '.' from '_'.
func CollisionKey(topic string) string { return strings.ReplaceAll(topic, ".", "_") }
