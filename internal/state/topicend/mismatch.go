package topicend

import (
	"errors"

	"github.com/ctcast/ctcast/source"
)

// The ways in which a topic can differ from the state. Errors that match them
// give the cause, but no remedy.
var (
	// ErrBehind means that the topic has lost events, or is gone.
	ErrBehind = errors.New("the topic is behind the state")
	// ErrAhead means that the topic has records of which the state knows nothing.
	ErrAhead = errors.New("the topic is ahead of the state")
	// ErrCopy means that the topic is not the one that was written, but ends like it.
	ErrCopy = errors.New("the topic is a copy")
	// ErrOpen means that a transaction is open on the topic, which hides its end.
	ErrOpen = errors.New("the topic has an open transaction")
)

// Deleted returns the ErrBehind of a topic that does not exist.
func Deleted(topic string) error {
	return source.Errorf(ErrBehind, "topic %s was deleted, so the events published to it are gone", topic)
}

func recreated(topic string) error {
	return source.Errorf(ErrBehind, "topic %s was deleted and created again, or is a copy that may lack the last events that were published", topic)
}

func copied(topic string) error {
	return source.Errorf(ErrCopy, "topic %s is not the one that was written, but ends with the same events, so it looks like a copy", topic)
}

func behind(topic string, partition int32) error {
	return source.Errorf(ErrBehind, "partition %d of topic %s has lost events that were published to it, "+
		"as after an unclean leader election or a restore", partition, topic)
}

func ahead(topic string, partition int32) error {
	return source.Errorf(ErrAhead, "partition %d of topic %s has records that the pipeline's state does not know: "+
		"something else writes to it, or the offsets topic was restored from an older copy", partition, topic)
}

func open(topic string, partition int32) error {
	return source.Errorf(ErrOpen, "another producer has a transaction open on partition %d of topic %s", partition, topic)
}
