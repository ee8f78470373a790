package offsets

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
)

// Action is what a Request asks for.
type Action string

const (
	// Snapshot loads tables again, then deletes the keys that they no longer have.
	Snapshot Action = "snapshot"
	// Reload is a Snapshot of only the rows that match Request.Where.
	Reload Action = "reload"
	// Set moves tables to another position, skipping or repeating changes.
	Set Action = "set"
	// Reset starts tables as if they were new. Their generation still rises.
	Reset Action = "reset"
	// AcceptCopy lets tables go on in copies of their topics, if those end as the originals did.
	AcceptCopy Action = "accept-copy"
	// Repair publishes the present row, or a delete, for some keys of one table.
	Repair Action = "repair"
	// Pause stops tables where they stand, until a Resume.
	Pause Action = "pause"
	// Resume lets paused tables go on.
	Resume Action = "resume"
)

// MaxRepairKeys is the most keys that one Repair may name.
const MaxRepairKeys = 256

// Request asks a pipeline to change its state. It is carried out whole or
// refused whole, in the transaction that moves Pipeline.NextRequest past it.
type Request struct {
	// Version and ID are set by Send. The ID tells a request from an earlier one like it.
	Version int    `json:"version"`
	ID      string `json:"id,omitempty"`
	Action  Action `json:"action"`
	// Topics has the ID of each table, which is its topic unless that is shared.
	Topics []string `json:"topics"`
	// To is "now", "earliest", or the Hex of the position after which Set continues.
	To string `json:"to,omitempty"`
	// Where is the condition of a Reload, as `ctcast snapshot --where` takes it.
	Where string `json:"where,omitempty"`
	// Keys are for Repair, as they are in the topic.
	Keys [][]byte `json:"keys,omitempty"`
	// AcceptSchema lets a Snapshot publish a changed scale or logical type.
	AcceptSchema bool `json:"accept_schema,omitempty"`
}

// RequestsTopic returns the name of a pipeline's requests topic.
func RequestsTopic(pipeline string) string { return pipeline + ".requests" }

const requestVersion = 1

// Send queues a request, and returns its offset.
func Send(ctx context.Context, opts []kgo.Opt, pipeline string, request Request) (int64, error) {
	request.Version, request.ID = requestVersion, rand.Text()
	value, err := json.Marshal(request)
	if err != nil {
		return 0, err
	}
	client, err := kafka.Connect(ctx, opts)
	if err != nil {
		return 0, err
	}
	closeClient := sync.OnceFunc(client.Close)
	defer closeClient()
	const timeout = 30 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// If a broker does not answer, only closing the client ends the wait for the record.
	defer context.AfterFunc(ctx, closeClient)()
	record := &kgo.Record{Topic: RequestsTopic(pipeline), Key: []byte(request.Action), Value: value}
	if err := client.ProduceSync(ctx, record).FirstErr(); err != nil {
		// A login that may write to no topic at all gets no producer id, which Kafka reports as
		// a missing right on the cluster.
		if errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.ClusterAuthorizationFailed) {
			return 0, fmt.Errorf("cannot send the request: %w; the Kafka login needs the ACL Write on topic %s", err, record.Topic)
		}
		if kafka.RefusedCodec(err) {
			return 0, fmt.Errorf("cannot send the request: %w", kafka.ExplainWrite(err, record.Topic))
		}
		return 0, fmt.Errorf("cannot write to %s: %w; the pipeline creates that topic when it starts", record.Topic, err)
	}
	return record.Offset, nil
}
