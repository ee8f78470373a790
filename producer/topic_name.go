package producer

import (
	"context"
	"slices"

	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/schema"
)

// topicFor returns the topic that the settings give a table that has an origin.
// Debezium's formats name topics as Debezium does. In ctcast's own, names in other
// alphabets stay distinct, but a table that has the plain name keeps it.
func (p *pipeline) topicFor(t *table) string {
	if t.settings.Topic != "" {
		return t.settings.Topic
	}
	if plain := p.plainTopic(t); p.cfg.Format.Encoding != schema.NativeAvro || t.Topic == plain {
		return plain
	}
	return kafka.DistinctTopicName(p.cfg.TopicPrefix, p.db.Name, t.origin.Schema, t.origin.Name)
}

func (p *pipeline) plainTopic(t *table) string {
	return kafka.TopicName(p.cfg.TopicPrefix, p.db.Name, t.origin.Schema, t.origin.Name)
}

// mayHavePlainTopic reports whether a new table could have had another topic in state that is lost.
func (p *pipeline) mayHavePlainTopic(t *table) bool {
	return t.ValueSchemaID == 0 && t.settings.Topic == "" && t.Topic != p.plainTopic(t)
}

// adoptPlainTopics lets --adopt-topics find a topic by its plain name, where its consumers are.
func (s *session) adoptPlainTopics(ctx context.Context, tables []*table) error {
	for _, t := range tables {
		if !s.cfg.AdoptTopics || !s.mayHavePlainTopic(t) {
			continue
		}
		plain := s.plainTopic(t)
		topics, err := kafka.Describe(ctx, s.client, t.Topic, plain)
		if err != nil {
			return fromKafka(err)
		}
		taken := slices.ContainsFunc(s.tables, func(other *table) bool { return kafka.CollisionKey(other.Topic) == kafka.CollisionKey(plain) })
		if topics[plain].Exists && !topics[t.Topic].Exists && !taken {
			t.Topic, s.touched[t] = plain, true
		}
	}
	return nil
}
