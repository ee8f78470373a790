package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/cli/config"
	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/template"
)

// reach is what a pipeline's settings say about the topics that it may give its tables.
type reach struct {
	pipeline string
	// stems are the topics' beginnings.
	stems []string
	// database is empty unless the pipeline is one of an entry's `databases`. Each of its
	// topics, or else its origin in a shared one, then has this part.
	database string
}

func reachOf(settings *config.Settings) reach {
	pipeline := &settings.Pipeline
	prefix := cmp.Or(pipeline.TopicPrefix, pipeline.Name)
	r := reach{pipeline: pipeline.Name, stems: []string{kafka.CollisionKey(kafka.TopicName(prefix, ""))}}
	for _, table := range pipeline.TableSettings {
		if topic, err := template.ParseTopic(table.Topic, template.OfTables()...); err == nil {
			r.stems = append(r.stems, kafka.CollisionKey(kafka.TopicName(topic.Stem(template.Values{"prefix": prefix}))))
		}
	}
	if database := settings.SQLServer.Database; database != "" {
		r.database = kafka.CollisionKey(kafka.TopicName(database, ""))
	}
	return r
}

// neighbours names the other pipelines whose settings could give them a topic of this one.
func (r reach) neighbours(all []reach) (names []string) {
	overlap := func(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) }
	overlapsOwn := func(stem string) bool {
		return slices.ContainsFunc(r.stems, func(own string) bool { return overlap(own, stem) })
	}
	for _, other := range all {
		if other.pipeline != r.pipeline && overlap(r.database, other.database) && slices.ContainsFunc(other.stems, overlapsOwn) {
			names = append(names, other.pipeline)
		}
	}
	return names
}
