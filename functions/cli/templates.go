package main

import (
	"cmp"
	"errors"
	"os"

	"github.com/alecthomas/kong"

	"couchbell/localstack/stack"
	"couchbell/shared/apiclient"
	"couchbell/shared/templatecli"
)

type templates struct {
	API   string `help:"The API's URL. By default, that of the local stack." env:"COUCHBELL_API_URL"`
	Token string `help:"A token for it." env:"COUCHBELL_API_TOKEN"`
	templatecli.Commands
}

// AfterApply is kong's hook. The local stack's token goes only to the local stack.
func (t *templates) AfterApply(parsed *kong.Context) error {
	api := apiclient.Client{URL: t.API, Token: t.Token}
	if api.URL == "" {
		local, err := stack.ReadInfo(cmp.Or(os.Getenv("COUCHBELL_DEV_DIR"), ".dev"))
		if err != nil {
			return errors.New("no local stack is running here; start one with `couchbell dev`, or set COUCHBELL_API_URL and COUCHBELL_API_TOKEN")
		}
		api = apiclient.Client{URL: local.APIURL, Token: cmp.Or(t.Token, local.APIToken)}
	}
	parsed.Bind(templatecli.Session{API: api, Out: os.Stdout})
	return nil
}
