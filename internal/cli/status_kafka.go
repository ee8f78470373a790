package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
)

func (s *survey) readStates(ctx context.Context, observers []*observer) map[string]statelog.Result {
	names, unread := make([]string, len(observers)), map[string]statelog.Result{}
	for i, o := range observers {
		names[i], unread[o.name] = o.name, statelog.Result{Err: s.kafkaError}
	}
	if s.kafkaError != nil {
		return unread
	}
	return s.states.Read(ctx, names)
}

// explainFailedStarts gives the reason for which each pipeline's last start failed, if it can find that out.
func (s *survey) explainFailedStarts(ctx context.Context, stopped []*status.Pipeline) {
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	names := make([]string, len(stopped))
	for i, p := range stopped {
		names[i] = p.Name
	}
	failures := statelog.Failures(ctx, s.client, names)
	for _, p := range stopped {
		if failure := failures[p.Name]; failure != nil {
			p.Reason, p.ReportedAt = failure.Reason, failure.Time
		}
	}
}

// explainSilence checks whether pipelines' reports have stopped because Kafka has too few
// replicas in sync to accept them. If it cannot find out, it leaves them as they are.
func (s *survey) explainSilence(ctx context.Context, stopped []*status.Pipeline) {
	const timeout, minInSync = 10 * time.Second, "min.insync.replicas"
	silent := map[string]*status.Pipeline{}
	var specs []kafka.TopicSpec
	for _, p := range stopped {
		if p.State != nil && p.State.Report != nil && p.State.Report.Condition != offsets.NotRunning {
			silent[offsets.Topic(p.Name)] = p
			specs = append(specs, kafka.OffsetsSpec(offsets.Topic(p.Name), 0))
		}
	}
	if len(silent) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	standings, _, _ := kafka.Inspect(ctx, s.client, specs...) // there are none after an error
	maps.DeleteFunc(silent, func(topic string, _ *status.Pipeline) bool {
		return standings[topic].InSync == standings[topic].Replicas
	})
	if len(silent) == 0 {
		return
	}
	configs := kafka.ReachableConfigs(ctx, s.client, slices.Collect(maps.Keys(silent)), []string{minInSync})
	for topic, p := range silent {
		standing := standings[topic]
		shortage := fmt.Sprintf("topic %s has only %d of its %d replicas in sync", topic, standing.InSync, standing.Replicas)
		if needed, err := strconv.Atoi(configs[topic][minInSync]); err != nil {
			p.Reason = shortage + ", so Kafka may refuse its reports; " + p.Reason
		} else if standing.InSync < needed {
			p.Condition = offsets.KafkaRefusing
			p.Reason = fmt.Sprintf("%s, and takes no writes with fewer than %d (min.insync.replicas); bring the brokers back. "+
				"Until then the pipeline cannot report, so only its log shows whether it runs", shortage, needed)
		}
	}
}
