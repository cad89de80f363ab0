from stumprank._cli import main

main()
