package offsets

// Follow chooses whether the topic of a renamed table stays with that table, or goes to
// the table that now has its first name. Request.To is FollowTable or FollowName.
const Follow Action = "follow"

// What a topic can follow.
const (
	FollowName  = "name"
	FollowTable = "table"
)
