package stack

import (
	"context"
	"encoding/json"
	"net/http"
)

// SentEmailsPath is where kumo lists what SES has received.
const SentEmailsPath = "/kumo/ses/v2/sent-emails"

// Email is one call to SES.
type Email struct {
	MessageID   string `json:"MessageId"`
	Destination struct{ ToAddresses, CcAddresses, BccAddresses []string }
	RawData     []byte
}

// SentEmails asks the kumo at endpoint.
func SentEmails(ctx context.Context, endpoint string) ([]Email, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint+SentEmailsPath, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var reply struct{ SentEmails []Email }
	err = json.NewDecoder(response.Body).Decode(&reply)
	return reply.SentEmails, err
}
