-module(my_server).
-behaviour(gen_server).

-export([start_link/0, init/1, handle_call/3, handle_cast/2]).

-spec start_link() -> gen_server:start_ret().
start_link() -> gen_server:start_link({local, ?MODULE}, ?MODULE, [], []).

-spec init([]) -> {ok, map()}.
init([]) -> {ok, #{}}.

-spec handle_call(term(), gen_server:from(), map()) -> {reply, term(), map()}.
handle_call({get, Key}, _From, State) -> {reply, maps:find(Key, State), State}.

-spec handle_cast(term(), map()) -> {noreply, map()}.
handle_cast({put, {Key, Value}}, State) -> {noreply, State#{Key => Value}}.
