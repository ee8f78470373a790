package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/running/status"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
)

func (o *observer) readState(ctx context.Context) (*offsets.State, error) {
	if o.survey.kafkaError != nil {
		return nil, o.survey.kafkaError
	}
	if o.states == nil {
		o.states = statelog.NewReader(o.survey.client, o.app.settings.Pipeline.Name)
		o.states.Patience = kafkaTimeout
	}
	return o.states.Read(ctx)
}

// explainFailedStart gives the reason for which a pipeline's last start failed.
// Whatever cannot be found out leaves the summary as it is.
func (o *observer) explainFailedStart(ctx context.Context, summary *status.Summary) {
	if summary.Condition != offsets.NotRunning {
		return
	}
	if o.obstacle != "" {
		summary.Reason = o.obstacle + "; `ctcast run` starts the pipeline once that changes"
		return
	}
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	if failure, err := o.states.Failure(ctx); err == nil && failure != nil {
		summary.Reason, summary.ReportedAt = failure.Reason, failure.Time
	}
}

// explainSilence checks whether the pipeline's reports have stopped because Kafka has too few
// replicas in sync to accept them. If it cannot find out, it leaves the summary as it is.
func (o *observer) explainSilence(ctx context.Context, last *offsets.Report, summary *status.Summary) {
	if last == nil || last.Condition == offsets.NotRunning || summary.Condition != offsets.NotRunning {
		return
	}
	const timeout = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	topic := offsets.Topic(o.app.settings.Pipeline.Name)
	standings, _, err := kafka.Inspect(ctx, o.survey.client, kafka.OffsetsSpec(topic, 0))
	standing := standings[topic]
	if err != nil || standing.InSync == standing.Replicas {
		return
	}
	shortage := fmt.Sprintf("topic %s has only %d of its %d replicas in sync", topic, standing.InSync, standing.Replicas)
	configs, _ := kafka.Configs(ctx, o.survey.client, topic) // the login may lack the right
	if needed, err := strconv.Atoi(configs["min.insync.replicas"]); err != nil {
		summary.Reason = shortage + ", so Kafka may refuse its reports; " + summary.Reason
	} else if standing.InSync < needed {
		summary.Condition = offsets.KafkaRefusing
		summary.Reason = fmt.Sprintf("%s, and takes no writes with fewer than %d (min.insync.replicas); bring the brokers back. "+
			"Until then the pipeline cannot report, so only its log shows whether it runs", shortage, needed)
	}
}
