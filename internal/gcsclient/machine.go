package gcsclient

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/compute/metadata"
)

// machineTokens asks the metadata service for tokens. The SDK does that only after it has
// looked at the process's variables and files, which a given environment must hide.
type machineTokens struct{}

func (machineTokens) Token(ctx context.Context) (*auth.Token, error) {
	text, err := metadata.GetWithContext(ctx, "instance/service-accounts/default/token")
	if err != nil {
		return nil, err
	}
	var answer struct {
		Token   string `json:"access_token"`
		Seconds int    `json:"expires_in"`
	}
	if json.Unmarshal([]byte(text), &answer) != nil || answer.Token == "" {
		return nil, errors.New("the metadata service gave no token")
	}
	return &auth.Token{Value: answer.Token, Expiry: time.Now().Add(time.Duration(answer.Seconds) * time.Second)}, nil
}
