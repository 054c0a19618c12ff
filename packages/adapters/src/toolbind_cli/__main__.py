from . import main

if __name__ == "__main__":  # multiprocessing imports this module again in each child
    main()
