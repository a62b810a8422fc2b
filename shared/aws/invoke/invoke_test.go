package invoke_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"couchbell/localstack/lambda/lambdatest"
	"couchbell/localstack/porttest"
	"couchbell/localstack/process"
	"couchbell/shared/actions"
	"couchbell/shared/actions/function"
	"couchbell/shared/aws/invoke"
	"couchbell/shared/core"
	"couchbell/shared/couch"
)

const resize = "arn:aws:lambda:eu-west-1:111122223333:function:resize"

// Under the emulator, this program is the user's function.
func TestMain(m *testing.M) {
	if os.Getenv("AWS_LAMBDA_RUNTIME_API") == "" {
		os.Exit(m.Run())
	}
	lambda.Start(func(input struct {
		Run string
		Doc struct{ Width int }
	},
	) (any, error) {
		return map[string]any{"run": input.Run, "width": input.Doc.Width / 2}, nil
	})
}

func call(t *testing.T, endpoint string) core.Outcome {
	account := aws.Config{BaseEndpoint: &endpoint, Region: "us-east-1", Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}
	return callAs(t, account)
}

func callAs(t *testing.T, account aws.Config) core.Outcome {
	action := function.Action{Functions: map[string]function.Settings{"resize": {ARN: resize}}, Lambda: invoke.New(account)}
	effect, err := action.Prepare(t.Context(), actions.Job{Run: "r1", Request: core.Request{Target: "resize"}, Document: couch.Object{}.With("width", 640)})
	require.NoError(t, err)
	return effect.Do(t.Context())
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestARealFunctionAnswersUnderAWSsEmulator(t *testing.T) {
	address := lambdatest.Start(t, process.Spec{Args: os.Args[:1], Env: []string{"AWS_EC2_METADATA_DISABLED=true"}, Output: func(string) {}})
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	outcome := call(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Contains(t, r.Header.Get("Authorization"), "/eu-west-1/lambda/", "it is called in its own region")
		// The emulator knows every function as "function".
		r.URL.Path = strings.Replace(r.URL.Path, resize, "function", 1)
		forward.ServeHTTP(w, r)
	}))
	require.Equal(t, core.Outcome{State: core.Done, Output: json.RawMessage(`{"run":"r1","width":320}`)}, outcome)
}

func TestEachAnswerOfLambdaHasItsOutcomeAfterOneCall(t *testing.T) {
	const errorType, functionError = "X-Amzn-Errortype", "X-Amz-Function-Error"
	for _, c := range []struct {
		status              int
		header, value, body string
		state               core.State
		hold, says          string
	}{
		{status: 200, state: core.Done},
		{200, functionError, "Unhandled", `{"errorMessage":"no image","stackTrace":["secret"]}`, core.Failed, "", `the function "resize" failed: no image`},
		{200, "", "", `Task timed out`, core.Failed, "", "ran, but its answer cannot be kept as JSON"},
		{200, "", "", `"` + strings.Repeat("x", 64<<10) + `"`, core.Failed, "", "longer than 64 KiB"},
		{429, errorType, "TooManyRequestsException", `{"message":"Rate Exceeded."}`, core.Waiting, "function resize", "is being throttled"},
		{409, errorType, "ResourceConflictException", `{}`, core.Waiting, "", "ResourceConflictException"},
		{502, errorType, "ResourceNotReadyException", `{}`, core.Waiting, "", "could not be reached"},
		{404, errorType, "ResourceNotFoundException", `{"Message":"Function not found"}`, core.Failed, "", "Function not found"},
		{403, errorType, "InvalidSignatureException", `{"message":"No match.\nx-amz-security-token:secret"}`, core.Failed, "", "No match."},
		{500, errorType, "ServiceException", `{}`, core.Unknown, "", "check the function's log"},
		{state: core.Unknown, says: "gave no answer"},
	} {
		var calls atomic.Int32
		outcome := call(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if calls.Add(1); c.status == 0 {
				panic(http.ErrAbortHandler)
			}
			if c.header != "" {
				w.Header().Set(c.header, c.value)
			}
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		require.Equal(t, []any{c.state, c.hold, int32(1)}, []any{outcome.State, outcome.Hold.Name, calls.Load()}, outcome.Error)
		require.Contains(t, outcome.Error, c.says)
		require.NotContains(t, outcome.Error, "secret")
	}
}

func TestACallThatNeverLeftIsTriedAgain(t *testing.T) {
	require.Equal(t, core.Waiting, call(t, "http://"+porttest.Reserve(t)).State)

	endpoint := serve(t, func(http.ResponseWriter, *http.Request) {})
	failingLogin := aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, endpoint, nil)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		return aws.Credentials{}, errors.Join(errors.New("no role"), response.Body.Close())
	})
	require.Equal(t, core.Waiting, callAs(t, aws.Config{BaseEndpoint: &endpoint, Credentials: failingLogin}).State)
}
